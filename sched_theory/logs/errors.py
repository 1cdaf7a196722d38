"""The two faults that `read_log` can get past. To its caller both are plain ValueErrors."""


class NotALog(ValueError):
    """The file shows no sign of run times, so a folder is read without it."""


class BadCell(ValueError):
    """A cell cannot be read. In an unfinished last line, that marks where the log was cut."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
