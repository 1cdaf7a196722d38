"""Draw the counterparts of the papers' figures as PNG and PDF, with their numbers as CSV."""

import argparse
from pathlib import Path

import matplotlib

matplotlib.use("Agg")

import experiment
import extras
import sweeps
from PIL import Image

# Each returns a figure, and its tables by the ending of their file names.
FIGURES = {
    "fig3-run-times": experiment.fig3,
    "fig4-timelines": experiment.fig4,
    "fig5-drain": experiment.fig5,
    "table1": experiment.table1,
    "fig6-strong-scaling": sweeps.fig6,
    "fig7-variance": sweeps.fig7,
    "speed-up": extras.speedup,
    "error-map": extras.error_map,
    "last-task": extras.last_task_map,
}


def write(name, folder, formats):
    figure, tables = FIGURES[name]()
    note = figure.get_supxlabel() or "Synthetic data"
    figure.supxlabel(note, x=0.995, ha="right", fontsize="small", color="0.4")
    if "png" in formats:
        figure.savefig(path := folder / f"{name}.png", dpi=100)
        Image.open(path).convert("RGB").quantize(dither=Image.Dither.NONE).save(path)  # smaller
    if "pdf" in formats:
        figure.savefig(folder / f"{name}.pdf", dpi=200, metadata={"CreationDate": None})
    if "csv" in formats:
        for ending, table in tables.items():
            table.write_csv(folder / f"{name}{ending}.csv")


def main():
    formats = ["png", "pdf", "csv"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the files")
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--formats", nargs="+", choices=formats, default=formats)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        write(name, options.out, options.formats)
        print(options.out / name, flush=True)


if __name__ == "__main__":
    main()
