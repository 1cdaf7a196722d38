"""The notebooks and the manual's commands must run. Its outputs must be the real ones."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from printed import reads_alike

import sched_theory as st

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def runnable(page):
    """A block of plain text stands for the reader's own files."""
    return re.sub(r"```text\n.*?```", "", page.read_text(), flags=re.DOTALL)


ALL_COMMANDS = [
    line
    for page in PAGES
    for line in re.findall(r"^(?:\./dev )?sched-theory (.*)", runnable(page), re.MULTILINE)
]
# The runner's examples build on one another.
RUNNER = [line for line in ALL_COMMANDS if "pipelines." in line]
COMMANDS = [line for line in ALL_COMMANDS if line not in RUNNER]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_in_the_manual_runs(command, cli, tmp_path, monkeypatch):
    for folder in tmp_path, tmp_path / "examples":
        shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    arguments = shlex.split(command.partition(" > ")[0], comments=True)
    status, out, err = cli(*arguments)
    assert (status, bool(out)) == (0, True), err
    for option in {"--plot", "--html"} & set(arguments):
        assert Path(arguments[arguments.index(option) + 1]).stat().st_size > 10_000


SHOWN = re.compile(r"^```console\n\$ sched-theory (.*)\n((?:.*\n)*?)```", re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SHOWN.search(page.read_text())], ids=lambda page: page.stem
)
def test_the_output_shown_is_the_real_one(page, cli, tmp_path, monkeypatch):
    """A last line of '...' cuts an output short. UPDATE_MANUAL=1 rewrites the outputs."""
    for folder in tmp_path, tmp_path / "examples":
        shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    for name, count in ("commands.txt", 5000), ("samples.txt", 2000):
        (tmp_path / name).write_text("".join(f"./simulate {n}\n" for n in range(count)))
    monkeypatch.chdir(tmp_path)

    def as_it_is(block):
        _, out, err = cli(*shlex.split(block[1], comments=True))
        shown, real = block[2].splitlines(), [line.rstrip() for line in (err + out).splitlines()]
        if shown[-1:] == ["..."]:
            real = [*real[: len(shown) - 1], "..."]
        text = "\n".join([f"```console\n$ sched-theory {block[1]}", *real, "```"])
        return block[0] if reads_alike(block[0], text) and not is_update else text

    is_update = os.environ.get("UPDATE_MANUAL")
    text = SHOWN.sub(as_it_is, page.read_text())
    if is_update:
        page.write_text(text)
    assert text == page.read_text()


class NumbersWithinTolerance(doctest.OutputChecker):
    def check_output(self, want, got, flags):
        plain = want.replace(doctest.BLANKLINE_MARKER, "")
        return super().check_output(want, got, flags) or reads_alike(plain, got)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>>" in page.read_text()], ids=lambda page: page.stem
)
def test_the_python_shown_gives_its_output(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = doctest.DocTestParser().get_doctest(page.read_text(), {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(NumbersWithinTolerance(), optionflags=doctest.ELLIPSIS)
    assert runner.run(examples).failed == 0


@pytest.mark.parametrize(
    ("shown", "real", "is_alike"),
    [
        ("a limit of 11h 33m, for 2,000", "a limit of 11h 41m,   for 2,000", True),
        ("59m and 9%", "1h 0m and 10%", True),
        ("--time=05:58:00 (2.7, 0.7)", "--time=06:01:00 (2.8, 0.7)", True),
        ("a limit of 11h 33m", "a limit of 14h 52m", False),
        ("[0, 1, 1]", "[0, 1, 2]", False),
        ("3 nodes", "3 workers", False),
        ("3 nodes", "3 4 nodes", False),
    ],
)
def test_the_tolerance_passes_rounding_and_nothing_more(shown, real, is_alike):
    assert reads_alike(shown, real) == is_alike


def test_the_runners_examples_run_in_turn(tmp_path):
    shutil.copy(ROOT / "examples" / "pipelines.txt", tmp_path)
    for command in (line for line in RUNNER if "--batch" not in line):
        arguments = shlex.split(command, comments=True)
        arguments += ["--workers", "12"] * ("--pilot" in arguments)
        subprocess.run([sys.executable, "-m", "sched_theory", *arguments], cwd=tmp_path, check=True)
    assert len(st.read_log(tmp_path / "pipelines.tasks.jsonl").durations) >= 20


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_something(path):
    book = nbformat.read(path, as_version=4)
    NotebookClient(book, timeout=300, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    assert {"image/png", "text/latex"} & {kind for out in outputs for kind in out.get("data", {})}
    assert not [out.text for out in outputs if out.get("name") == "stderr"]
