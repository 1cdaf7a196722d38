"""Law strings, such as "gamma:mean=37m,sd=12m" or "0.9*constant:1m + 0.1*exponential:1h"."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._core.checks import Floats
from .._core.units import LONGEST_TIME, seconds
from .empirical import mixture
from .law import Law, from_knots
from .tabulation import tabulate

Parameters = dict[str, float]

_USAGE = {
    "constant": "constant:37m",
    "exponential": "exponential:mean=37m",
    "gamma": "gamma:mean=37m,sd=12m or gamma:shape=9,scale=4m",
    "lognormal": "lognormal:mean=37m,sd=12m or lognormal:median=30m,sigma=0.5",
    "normal": "normal:mean=37m,sd=12m",
    "pareto": "pareto:shape=2.5,min=10m or pareto:shape=2.5,mean=37m",
    "uniform": "uniform:min=20m,max=50m or uniform:mean=37m,sd=5m",
    "weibull": "weibull:mean=37m,sd=12m or weibull:shape=1.5,scale=40m",
}
_OTHER_NAMES = {
    "const": "constant",
    "exp": "exponential",
    "expon": "exponential",
    "lognorm": "lognormal",
    "truncnorm": "normal",
    "truncatednormal": "normal",
}
_OTHER_KEYS = {
    **dict.fromkeys(["alpha", "index", "k"], "shape"),
    **dict.fromkeys(["low", "lo", "xm", "xmin"], "min"),
    **dict.fromkeys(["high", "hi"], "max"),
    "std": "sd",
    "value": "mean",
}
_PURE_NUMBERS = ("shape", "sigma", "cv")
_MOST_PARTS = 100


def parse_law(text: str) -> Law:
    """Read one law, or a mixture of laws joined by "+", each with an optional "weight*"."""
    terms = re.split(r"(?<![\d.][eE])\+", text)
    if len(terms) > _MOST_PARTS:
        raise ValueError(f"the mixture has {len(terms)} parts: give at most {_MOST_PARTS}")
    parts = [term.rpartition("*") for term in terms]
    laws = [_parse_one(law.strip()) for _, _, law in parts]
    weights = [_number(weight, "weight") for weight, star, _ in parts if star]
    return laws[0] if len(laws) == 1 else mixture(laws, weights or None)


def _parse_one(text: str) -> Law:
    typed, _, arguments = text.partition(":")
    name = re.sub(r"[\s_-]", "", typed.lower())
    name = _OTHER_NAMES.get(name, name)
    if name not in _USAGE:
        raise ValueError(
            f"unknown law {typed!r}: use one of {', '.join(_USAGE)}, as in gamma:mean=37m,sd=12m"
        )
    try:
        given = _parameters(arguments)
        if "cv" in given and "mean" in given and "sd" not in given:
            given["sd"] = given.pop("cv") * given["mean"]
        with np.errstate(all="ignore"):
            return _BUILDERS[name](given, text)
    except (ValueError, ArithmeticError) as error:
        cause = error if isinstance(error, ValueError) else "its parameters are out of range"
        raise ValueError(f"in {text!r}, {cause} (for example {_USAGE[name]})") from None


def _parameters(arguments: str) -> Parameters:
    given: Parameters = {}
    for argument in filter(str.strip, arguments.split(",")):
        key, _, value = argument.rpartition("=")
        key = key.strip().lower() or "mean"
        key = _OTHER_KEYS.get(key, key)
        if key in given:
            raise ValueError(f"{key} is given twice: name each parameter once, with '.' decimals")
        given[key] = _number(value, key) if key in _PURE_NUMBERS else seconds(value.strip(), key)
        if given[key] > LONGEST_TIME:
            raise ValueError(f"{key} is {value}: give at most {LONGEST_TIME:g}")
        if given[key] == 0 and key not in ("min", "sd", "cv", "mean"):
            raise ValueError(f"{key} is 0: give a value above 0")
    return given


def _number(text: str, what: str) -> float:
    try:
        value = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{what} is {text.strip()!r}: give a number of zero or more, with no unit")
    return value


def _unsettled(given: Parameters) -> ValueError:
    if not given:
        return ValueError("the parameters are missing")
    return ValueError(f"the parameters ({', '.join(given)}) define no law of this kind")


def _constant(given: Parameters, description: str) -> Law:
    if set(given) != {"mean"}:
        raise _unsettled(given)
    return from_knots([given["mean"]], [0], description)


def _uniform(given: Parameters, description: str) -> Law:
    if set(given) == {"mean", "sd"}:
        reach = math.sqrt(3) * given["sd"]
        given = {"min": given["mean"] - reach, "max": given["mean"] + reach}
    if set(given) != {"min", "max"}:
        raise _unsettled(given)
    if not 0 <= given["min"] <= given["max"]:
        raise ValueError(
            f"the range is {given['min']:g} to {given['max']:g} s: need 0 <= min <= max"
        )
    return from_knots([given["min"], given["max"]], [1, 0], description)


def _normal(given: Parameters, description: str) -> Law:
    if set(given) != {"mean", "sd"}:
        raise _unsettled(given)
    centre, sd = given["mean"], given["sd"]
    if sd == 0:
        return _constant({"mean": centre}, description)
    kept = float(special.ndtr(centre / sd))
    return tabulate(
        lambda q: np.maximum(centre - sd * special.ndtri(q * kept), 0),
        (0, math.inf),
        f"{description}, truncated at zero",
        mean=centre + sd * math.exp(-((centre / sd) ** 2) / 2) / math.sqrt(2 * math.pi) / kept,
    )


@dataclass(frozen=True)
class _Family:
    """Laws with one shape and a scale. The functions describe the member of scale 1."""

    isf: Callable[[Floats, float], Floats]
    mean: Callable[[float], float]
    shape_from_cv: Callable[[float], float]
    shape_key: str = "shape"
    minimum: float = 0.0

    def __call__(self, given: Parameters, description: str) -> Law:
        rest = dict(given)
        if set(rest) == {"mean", "sd"} and min(rest.values()) == 0:
            return _constant({"mean": rest["mean"]}, description)
        if set(rest) == {"mean", "sd"}:
            shape = self.shape_from_cv(rest.pop("sd") / rest["mean"])
        elif "cv" in rest:
            shape = self.shape_from_cv(rest.pop("cv"))
        elif self.shape_key in rest:
            shape = rest.pop(self.shape_key)
        else:
            raise _unsettled(given)
        median = float(self.isf(np.array(0.5), shape))
        unit = {"scale": 1.0, "mean": self.mean(shape), "median": median}
        if self.minimum:
            unit["min"] = self.minimum
        if len(rest) != 1 or not rest.keys() <= unit.keys():
            raise _unsettled(given)
        ((key, value),) = rest.items()
        scale = value / unit[key]
        mean = scale * self.mean(shape)
        law = tabulate(
            lambda q: scale * self.isf(q, shape),
            (scale * self.minimum, math.inf),
            description,
            mean=mean,
        )
        if not math.isclose(law.mean(), mean, rel_tol=1e-2):
            raise ValueError(f"{self.shape_key} {shape:g} is too extreme: use a lighter tail")
        return law


def _weibull_shape(cv: float) -> float:
    from scipy.optimize import brentq  # slow to import

    def too_wide(shape: float) -> float:
        return math.lgamma(1 + 2 / shape) - 2 * math.lgamma(1 + 1 / shape) - math.log1p(cv**2)

    low, high = 1e-2, 1e7
    if too_wide(low) * too_wide(high) > 0:
        return high if too_wide(high) > 0 else low
    return brentq(too_wide, low, high, maxiter=500)


def _pareto_mean(shape: float) -> float:
    if shape <= 1:
        raise ValueError(f"shape {shape:g} gives an infinite mean: use a shape above 1")
    return shape / (shape - 1)


def _exponential(given: Parameters, description: str) -> Law:
    if len(given) != 1 or not given.keys() <= {"mean", "median", "scale"}:
        raise _unsettled(given)
    return _BUILDERS["weibull"]({**given, "shape": 1.0}, description)


_BUILDERS: dict[str, Callable[[Parameters, str], Law]] = {
    "constant": _constant,
    "exponential": _exponential,
    "gamma": _Family(lambda q, k: special.gammainccinv(k, q), lambda k: k, lambda cv: cv**-2),
    "lognormal": _Family(
        lambda q, sigma: np.exp(-sigma * special.ndtri(q)),
        lambda sigma: math.exp(sigma**2 / 2),
        lambda cv: math.sqrt(math.log1p(cv**2)),
        shape_key="sigma",
    ),
    "normal": _normal,
    "pareto": _Family(
        lambda q, alpha: q ** (-1 / alpha),
        _pareto_mean,
        lambda cv: 1 + math.sqrt(1 + cv**-2),
        minimum=1.0,
    ),
    "uniform": _uniform,
    "weibull": _Family(
        lambda q, k: (-np.log(q)) ** (1 / k), lambda k: math.gamma(1 + 1 / k), _weibull_shape
    ),
}
