"""Durations with units: read them from text and write them for people."""

import math
import re

# Longer times would overflow when squared and summed.
LONGEST_TIME = 1e100
SECONDS_PER_UNIT = {
    name: seconds
    for seconds, names in {
        1e-9: "ns nanosecond nanoseconds",
        1e-6: "us µs usec microsecond microseconds",
        1e-3: "ms msec msecs millis millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for name in names.split()
}

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_TERM = re.compile(rf"({_NUMBER})\s*([a-zµ]+)[\s,]*")
_CLOCK = re.compile(r"(?:(\d+)(?:-|\s*days?,?\s*))?(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)")
_ISO_8601 = re.compile(r"p(\d+d)?(?:t(.+))?")
_EXAMPLES = "write it like 90s, 37m, 1h30m, 02:00:00 or 1-02:00:00"
_LONGEST_TEXT = 100


def seconds(duration: float | str, what: str = "duration") -> float:
    """Return a duration in seconds. A bare number is seconds.

    >>> seconds("1h30m"), seconds("1-02:00:00"), seconds(12)
    (5400.0, 93600.0, 12.0)
    """
    try:
        value = float(duration)
    except (TypeError, ValueError, OverflowError):
        value = _parse(str(duration), what)
    if not (math.isfinite(value) and value >= 0):
        raise ValueError(f"{what} is {duration}: give a finite time of zero or more")
    if value > LONGEST_TIME:
        raise ValueError(f"{what} is {duration}: give at most {LONGEST_TIME:g} s")
    return value


def _parse(original: str, what: str) -> float:
    text = original.strip().lower()
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"{what} {original[:30]!r}... is not a time: {_EXAMPLES}")
    sign = -1.0 if text.startswith("-") else 1.0
    text = text.removeprefix("-")
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, secs = (float(part or 0) for part in clock.groups())
        return sign * (((days * 24 + hours) * 60 + minutes) * 60 + secs)
    if re.fullmatch(r"\d+:\d\d", text):
        raise ValueError(
            f"{what} {original!r} could be hours:minutes or minutes:seconds: "
            f"write {text}:00 or 0:{text}"
        )
    if iso := _ISO_8601.fullmatch(text):
        text = "".join(iso.groups(""))
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text):
        raise ValueError(f"{what} {original!r} is not a time: {_EXAMPLES}")
    for _, unit in terms:
        if unit not in SECONDS_PER_UNIT:
            raise ValueError(f"unknown unit {unit!r} in {what} {original!r}: use ms, s, m, h or d")
    return sign * sum(float(number) * SECONDS_PER_UNIT[unit] for number, unit in terms)


def whole_minutes(time: float) -> float:
    """Round seconds up to a minute, but not for an error in their last digits.

    >>> whole_minutes(61), whole_minutes(0.1 * 3 * 200)
    (120.0, 60.0)
    """
    return 60.0 * math.ceil(time / 60 * (1 - 1e-12))


def rounded_up(time: float) -> float:
    """A time to ask for: whole minutes, or whole hours from a day on, as it is shown.

    >>> rounded_up(61), rounded_up(86_401) / 3600
    (120.0, 25.0)
    """
    return 60 * whole_minutes(time / 60) if time > 86400 else whole_minutes(time)


def axis_unit(longest: float) -> tuple[float, str]:
    """The unit, in seconds and by name, that suits an axis which reaches this time.

    >>> axis_unit(9432)
    (60.0, 'min')
    """
    units = ((10 * 86400, "d"), (5 * 3600, "h"), (600, "min"), (0.5, "s"))
    name = next((name for least, name in units if longest >= least), "ms")
    return SECONDS_PER_UNIT[name], name


def format_duration(value: float) -> str:
    """Write seconds for people, in at most two units and in a form that `seconds` reads back.

    >>> [format_duration(time) for time in (344_820, 9432, 2220, 75.2, 0.25)]
    ['4d 0h', '2h 37m', '37m', '1m 15s', '0.25s']
    """
    if math.isinf(value):
        return "infinite"
    if value < 59.95:
        return f"{value:.3g}s"
    if value < 599.5:
        return "{}m {}s".format(*divmod(round(value), 60)).removesuffix(" 0s")
    if value < 86_370:
        return "{}h {}m".format(*divmod(round(value / 60), 60)).removeprefix("0h ")
    if value < 1000 * 86_400:
        return "{}d {}h".format(*divmod(round(value / 3600), 24))
    return f"{value / 86_400:.3g}d"
