"""Compare printed outputs, whose numbers may differ a little from one processor to another."""

import re

TOLERANCE = 0.03
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
_QUANTITY = re.compile(
    rf"(?P<clock>\d\d+:\d\d:\d\d)|(?P<duration>(?:{_NUMBER}[dhms] ?){{1,2}}\b)|{_NUMBER}%?"
)


def reads_alike(shown, real):
    """Whether the words are the same, and each number is within 3% or its last printed digit."""
    (words, quantities), (real_words, real_quantities) = _parsed(shown), _parsed(real)
    return words == real_words and all(
        abs(value - real_value) <= max(TOLERANCE * value, 1.001 * min(step, real_step))
        for (value, step), (real_value, real_step) in zip(quantities, real_quantities, strict=True)
    )


def _parsed(text):
    """The words, without the padding of tables; and each quantity with the step of its rounding."""
    words = re.sub(r"-{3,}", "---", _QUANTITY.sub(" # ", text)).split()
    return words, list(map(_quantity, _QUANTITY.finditer(text)))


def _quantity(match):
    text = match[0].replace(",", "")
    if match["clock"]:
        hours, minutes, seconds = map(int, text.split(":"))
        return 3600 * hours + 60 * minutes + seconds, 60
    if match["duration"]:
        terms = re.findall(r"([\d.]+)(\w)", text)
        value = sum(float(number) * _SECONDS[unit] for number, unit in terms)
        return value, _last_digit(terms[-1][0]) * _SECONDS[terms[-1][1]]
    is_rounded = "." in text or "%" in text  # a whole number may be a count
    return float(text.rstrip("%")), _last_digit(text.rstrip("%")) * is_rounded


def _last_digit(number):
    return 10.0 ** -len(number.partition(".")[2])
