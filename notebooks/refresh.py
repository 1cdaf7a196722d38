"""Run the notebooks, or those named, and save their outputs for readers who do not run them."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

WIDGET = "application/vnd.jupyter.widget-view+json"

for path in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb"))):
    book = nbformat.read(path, as_version=4)
    NotebookClient(
        book,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    for cell in book.cells:
        if cell.cell_type == "code":  # with no kernel, a widget would show as an error
            cell.outputs = [out for out in cell.outputs if WIDGET not in out.get("data", {})]
    book.metadata.pop("widgets", None)
    nbformat.write(book, path)
    print(path, flush=True)
