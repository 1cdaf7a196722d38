"""The manual as a site: ./dev sphinx-build -W docs build/site"""

import re
from functools import cached_property
from importlib.metadata import version as installed
from pathlib import Path

project = "sched_theory"
release = installed("sched-theory")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
suppress_warnings = ["ref.python"]  # several results have an attribute of the same name
default_role = "code"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
autodoc_default_options = {"inherited-members": "BaseException,tuple,Sequence"}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
html_theme_options = {"page_width": "1150px"}
html_sidebars = {"**": ["about.html", "searchfield.html", "navigation.html"]}

DOCS = Path(__file__).parent


def fill_index(app, page, source):
    """The first page is the README. Pages come in the order of its table, and then any others."""
    if page == "index":
        readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
        linked = re.findall(r"\]\(docs/([\w-]+)\.md", readme[readme.find("\n| [") :])
        others = sorted(path.stem for path in DOCS.glob("*.md") if path.stem != "index")
        pages = "\n".join(dict.fromkeys([*linked, *others, "api"]))
        readme = re.sub(r"\]\((?!\w+:|#)", "](../", readme).replace("](../docs/", "](")
        source[0] = f"{readme}\n```{{toctree}}\n:hidden:\n\n{pages}\n```\n"


def skip_listed(app, what, name, member, skip, options):
    """A class lists its properties under Attributes, so they are not shown twice."""
    return True if isinstance(member, property | cached_property) else None


def setup(app):
    app.connect("source-read", fill_index)
    app.connect("autodoc-skip-member", skip_listed)
