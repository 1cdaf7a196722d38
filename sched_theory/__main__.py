"""`python -m sched_theory`."""

from .cli import main

if __name__ == "__main__":
    main()
