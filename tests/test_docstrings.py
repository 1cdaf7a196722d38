"""`help()` explains every public name. The examples themselves run as doctests."""

import dataclasses
import inspect
import re
from functools import cached_property

import pytest

import sched_theory as st

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (st, st.dag, st.runner, st.symbolic)
    for name in module.__all__
}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]
CLASSES = [name for name, value in PUBLIC.items() if inspect.isclass(value)]


def sections(thing):
    parts = re.split(r"^(\w+)\n-+\n", inspect.cleandoc(thing.__doc__ or ""), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def explained(thing, heading):
    """The names in a section that have a description under them."""
    lines = re.findall(r"^(\S.*)\n +\S", sections(thing).get(heading, ""), re.MULTILINE)
    return {name for line in lines for name in line.split(", ")}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_parameters_returns_and_an_example(name):
    function, wanted = PUBLIC[name], set()
    for parameter in inspect.signature(function).parameters.values():
        unpacked = getattr(parameter.annotation, "__args__", [None])[0]  # Unpack[a TypedDict]
        wanted |= getattr(unpacked, "__optional_keys__", {parameter.name})
    assert explained(function, "Parameters") == wanted
    assert explained(function, "Returns")
    assert ">>>" in sections(function).get("Examples", "")


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_lists_its_attributes(name):
    cls = PUBLIC[name]
    wanted = {*getattr(cls, "_fields", ())}
    wanted |= {key for key, v in inspect.getmembers(cls) if type(v) in (property, cached_property)}
    if dataclasses.is_dataclass(cls):
        wanted |= {field.name for field in dataclasses.fields(cls)}
    listed = set()
    for base in cls.__mro__:
        if base in map(PUBLIC.get, CLASSES):
            listed |= explained(base, "Attributes") | explained(base, "Parameters")
    assert {key for key in wanted if not key.startswith("_")} - listed == set()
