"""The command line: parsing and printing only."""

import gc
import sys
from importlib import import_module
from pkgutil import iter_modules

import click

from .._core.memory import keep_freed_pages
from .._core.threads import limit_libraries, pool_size
from . import commands

_LIBRARY_THREADS = 8
"""No command needs more, and a limit on threads may be one that cannot be read."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"{commands.__name__}.{cmd_name}"), cmd_name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="sched-theory")
def program() -> None:
    """How long, how idle and how many nodes, for many tasks with random run times."""


def main() -> None:
    """Run a command. Bad input exits with status 2 and no traceback."""
    gc.set_threshold(200_000)  # importing numba makes many objects and almost no garbage
    keep_freed_pages()
    limit_libraries(min(pool_size(), _LIBRARY_THREADS))
    try:
        program()
    except (ValueError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except MemoryError:
        click.echo("Error: out of memory: give a smaller job or log", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last collection at exit
