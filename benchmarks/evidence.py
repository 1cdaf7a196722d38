"""How often a 95% wall time holds on flawed synthetic evidence."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from situations import SITUATIONS, held_and_margin


def situations(pilots, seed):
    with tempfile.TemporaryDirectory() as folder:
        for name in SITUATIONS:
            held, margin = held_and_margin(name, pilots, 20, Path(folder), seed)
            print(f"{name:34} held {held:6.1%}, margin {margin:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pilots", type=int, default=60)
    options = parser.parse_args()
    situations(options.pilots, options.seed)
