"""Pickles a function whose name now belongs to the tool or agent that decorates it."""

import pkgutil
from typing import Any, NamedTuple


class Reference(NamedTuple):
    """Stands for an attribute of the object that has this dotted name."""

    holder: str
    attribute: str


def to_reference(function: Any, attribute: str) -> Any:
    """Returns a `Reference` if that finds the function again, and otherwise the function."""
    try:
        reference = Reference(f"{function.__module__}:{function.__qualname__}", attribute)
        return reference if from_reference(reference) is function else function
    except (AttributeError, ImportError, ValueError):
        return function


def from_reference(value: Any) -> Any:
    if isinstance(value, Reference):
        return getattr(pkgutil.resolve_name(value.holder), value.attribute)
    return value
