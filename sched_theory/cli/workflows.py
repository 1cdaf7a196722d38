"""What the commands do with the log of a workflow."""

from typing import TYPE_CHECKING, Any

from ..forecasting.workflows import workflow_of
from ..logs import TaskLog
from .parsing import Options, option

if TYPE_CHECKING:
    from ..dag.logged import LoggedWorkflow


class StageOptions(Options):
    """The keywords of `dag.from_log`."""

    scale: float | None = option(
        "--scale", type=float, help="For a workflow's log: this many times its items."
    )
    waits_for: tuple[str, ...] = option(
        "--waits-for",
        multiple=True,
        metavar="STAGE=A,B",
        help="Correct a workflow: this stage waits for every task of those. May be repeated.",
    )
    follows: tuple[str, ...] = option(
        "--follows",
        multiple=True,
        metavar="STAGE=A,B",
        help="The same, for a stage that waits only for its own item.",
    )
    once: tuple[str, ...] = option(
        "--once", multiple=True, metavar="STAGE", help="A stage that --scale leaves as it is."
    )

    def workflow(self, source: Any, *asking: object) -> "LoggedWorkflow | None":
        """None if the tasks are independent."""
        if not (isinstance(source, TaskLog) and self.given("waits_for", "follows", "once")):
            return workflow_of(source, self.scale, "unordered", self.given() or None, *asking)
        from ..dag import from_log  # loads numba

        return from_log(
            source,
            scale=1 if self.scale is None else self.scale,
            waits_for=_by_stage(self.waits_for, "--waits-for"),
            follows=_by_stage(self.follows, "--follows"),
            once=self.once,
        )


def _by_stage(typed: tuple[str, ...], what: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in typed:
        stage, is_split, awaited = text.partition("=")
        if not is_split:
            raise ValueError(f"{what} is {text!r}: write it like merge=align,sort")
        found.setdefault(stage.strip(), []).extend(filter(None, map(str.strip, awaited.split(","))))
    return found
