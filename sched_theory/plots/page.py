"""A post-mortem as a page."""

import io
from base64 import b64encode
from collections.abc import Callable
from html import escape
from importlib.resources import files

from matplotlib.figure import Figure

from .._core.display import as_html
from ..report import PostMortem
from .sheets import PANEL_INCHES, panels

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


def report_page(report: PostMortem) -> str:
    """The post-mortem's text, tables and pictures. Names from the log stay text."""
    sections = [_section(title, as_html(parts)) for title, parts in report.sections().items()]
    figures = "\n".join(_figure(caption, draw) for caption, draw in panels(report).items())
    sections.insert(3, _section("Pictures", f'<div class="figures">\n{figures}\n</div>'))
    return _PAGE.format(
        title=escape(f"Post-mortem of {report.log.source}"),
        style=files(__package__).joinpath("page.css").read_text(encoding="utf-8"),
        body="\n".join(sections),
    )


def _section(title: str, html: str) -> str:
    return f"<section>\n<h2>{escape(title)}</h2>\n{html}\n</section>"


def _figure(caption: str, draw: Callable[..., object]) -> str:
    figure, png = Figure(PANEL_INCHES, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(png, format="png", dpi=170, metadata={"Software": None})
    image = (
        f'<img alt="{caption}" src="data:image/png;base64,{b64encode(png.getvalue()).decode()}">'
    )
    return f"<figure><figcaption>{caption}</figcaption>{image}</figure>"
