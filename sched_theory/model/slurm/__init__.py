"""A machine file from what Slurm says of its cluster, live or saved."""

from .sources import ask_slurm, read_saved, saved_files
from .writing import MachineFile, machine_file

__all__ = ["MachineFile", "ask_slurm", "machine_file", "read_saved", "saved_files"]
