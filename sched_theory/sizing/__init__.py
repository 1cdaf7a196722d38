"""What to ask a cluster for: nodes, queue and wall time."""

from ..model.machines import Machine, load_machine
from .advice import Advice
from .advising import advise
from .arrays import ArrayAdvice, advise_array
from .campaigns import Option
from .choosing import InfeasibleError
from .savings import SavingCurve, saving_curve

__all__ = [
    "Advice",
    "ArrayAdvice",
    "InfeasibleError",
    "Machine",
    "Option",
    "SavingCurve",
    "advise",
    "advise_array",
    "load_machine",
    "saving_curve",
]
