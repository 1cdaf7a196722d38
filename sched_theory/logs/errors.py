"""The faults that `read_log` tells apart. To its caller all are plain ValueErrors."""


class NotALog(ValueError):
    """The file shows no sign of run times, so a folder is read without it."""


class BadCell(ValueError):
    """A cell cannot be read. In an unfinished last line, that marks where the log was cut."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


def unreadable(path: object, error: OSError) -> ValueError:
    """The error for a file that cannot be opened."""
    return ValueError(f"cannot read {str(path)!r}: {error.strerror}; check the path")
