"""The command line: parsing and printing only."""

import gc
import sys

import click

from .forecasts import predict, simulate


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="sched-theory")
def commands() -> None:
    """How long, how idle and how many nodes, for many tasks with random run times."""


commands.add_command(predict)
commands.add_command(simulate)


def main() -> None:
    """Run a command. Bad input exits with status 2 and no traceback."""
    gc.set_threshold(200_000)  # importing numba makes many objects and almost no garbage
    try:
        commands()
    except (ValueError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        click.echo("Error: out of memory: give a smaller job or log", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last collection at exit
