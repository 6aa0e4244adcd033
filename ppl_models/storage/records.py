"""A saved object is a record: a stable tag, and fields by name. Only the registry links tags to classes."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

import ppl_models

from ..core.notices import listed
from .registry import CLASSES

# Beyond what skops trusts. Trees stay out: compiled code follows their node numbers unchecked.
TRUSTED = ("sklearn.gaussian_process.kernels.", "numpy.dtype")


class Unsafe(Exception):
    """Its message lists the types that loading would have to build unchecked."""


@dataclass(eq=False)
class Record:
    tag: str
    fields: dict[str, Any]


def tag_of(value: Any) -> str | None:
    kind = type(value)
    if not kind.__module__.startswith("ppl_models."):
        return None
    if isinstance(value, BaseEstimator) and getattr(ppl_models, kind.__name__, None) is kind:
        return kind.__name__
    path = f"{kind.__module__.removeprefix('ppl_models.')}.{kind.__name__}"
    if path not in CLASSES.values():
        raise TypeError(f"{path} has no tag in ppl_models/storage/registry.py, so it cannot be saved.")
    return next(tag for tag, name in CLASSES.items() if name == path)


def build(saved: Any) -> Any:
    def construct(record: Record) -> Any:
        if record.tag in CLASSES:
            module, _, name = CLASSES[record.tag].rpartition(".")
            kind = getattr(importlib.import_module(f"ppl_models.{module}"), name)
        elif not issubclass(kind := getattr(ppl_models, record.tag), BaseEstimator):
            raise Unsafe(record.tag)
        built = kind.__new__(kind)
        if isinstance(built, BaseEstimator):  # options that are newer than the file have their defaults
            options = inspect.signature(kind).parameters.values()
            vars(built).update({option.name: option.default for option in options})
        vars(built).update(record.fields)
        return built

    return map_records(saved, construct)


def map_records(saved: Any, change: Callable[[Record], Any]) -> Any:
    """Replace each record, the innermost first and each once, however many places share it."""
    done: dict[Record, Any] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, Record):
            if value not in done:
                done[value] = change(Record(value.tag, visit(value.fields)))
            return done[value]
        if type(value) is dict:
            return {key: visit(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(visit, value))
        if isinstance(value, BaseEstimator):  # a Pipeline, say, with our models among its steps
            vars(value).update(visit(vars(value)))
        return value

    return visit(saved)


def load_skops(data: bytes, also_trusted: tuple[str, ...] = ()) -> Any:
    import skops.io

    return skops.io.loads(data, trusted=check_skops(data, also_trusted))


def check_skops(data: bytes, also_trusted: tuple[str, ...] = ()) -> list[str]:
    """The types that skops needs permission for, provided that all are harmless."""
    import skops.io

    def is_trusted(name: str) -> bool:
        if not name.startswith(TRUSTED):
            return name in also_trusted
        module, _, attribute = name.rpartition(".")
        found = getattr(importlib.import_module(module), attribute, None)
        return isinstance(found, type) and found.__module__ == module

    types = skops.io.get_untrusted_types(data=data)
    if foreign := [name for name in types if not is_trusted(name)]:
        raise Unsafe(listed(foreign))
    return types
