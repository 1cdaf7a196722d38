"""Draw the counterparts of the papers' figures, from synthetic data and fixed seeds."""

import argparse
from pathlib import Path

import matplotlib

matplotlib.use("Agg")

import experiment
import extras
import sweeps

FIGURES = {
    "fig3-run-times": experiment.fig3,
    "fig4-timelines": experiment.fig4,
    "fig5-drain": experiment.fig5,
    "table1": experiment.table1,
    "fig6-strong-scaling": sweeps.fig6,
    "fig7-variance": sweeps.fig7,
    "speed-up": extras.speedup,
    "error-map": extras.error_map,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the PNG files")
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=list(FIGURES))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        figure = FIGURES[name]()
        figure.supxlabel("Synthetic data", x=0.995, ha="right", fontsize="small", color="0.4")
        figure.savefig(path := options.out / f"{name}.png", dpi=110)
        print(path, flush=True)


if __name__ == "__main__":
    main()
