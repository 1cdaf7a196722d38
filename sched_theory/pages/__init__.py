"""HTML pages that stand alone: no script, and nothing fetched."""

from .reports import report_page

__all__ = ["report_page"]
