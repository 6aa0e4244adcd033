"""Saved models: a skops archive, with one more member that holds the format's version.

A file names this package's classes and their attributes. Renaming or moving either changes the
format: raise FORMAT_VERSION, and migrate in the class's `__setstate__`, which reaches a model inside a
pipeline too. tests/saved holds files that must keep opening.
"""

import importlib
import json
import os
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import skops.io
from sklearn.utils.validation import check_is_fitted

from .core.files import staged
from .core.notices import listed

FORMAT_VERSION = 2
HEADER = "ppl-models.json"
# Beyond what skops trusts. Trees stay out: compiled code follows their node numbers unchecked.
TRUSTED = (
    *(f"ppl_models.{folder}." for folder in ("core", "linear", "shift", "personalized")),
    "sklearn.gaussian_process.kernels",
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, whole or not at all. The file includes the training rows."""
    check_is_fitted(model)
    path = Path(path)
    if functions := [name for name, value in model.get_params().items() if _is_function(value)]:
        raise ValueError(
            f"Cannot save the function in {listed(functions)}: a saved model holds data and no code. "
            "Use a built-in option instead, or refit the model where you need it."
        )
    with staged(path.parent) as scratch:
        skops.io.dump(model, scratch / path.name)
        if foreign := _foreign(skops.io.get_untrusted_types(file=scratch / path.name)):
            raise ValueError(
                f"Cannot save this model: it holds {listed(foreign)}, which is not safe to load."
            )
        with zipfile.ZipFile(scratch / path.name, "a") as archive:
            archive.writestr(
                HEADER, json.dumps({"format": FORMAT_VERSION, "written_by": version("ppl-models")})
            )


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code from the file is run."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read(HEADER))
            if header["format"] > FORMAT_VERSION:
                problem = (
                    f"needs ppl-models {header['written_by']} or newer: it has format {header['format']}"
                )
            elif foreign := _foreign(types := skops.io.get_untrusted_types(file=path)):
                problem = f"is not safe to load: it holds {listed(foreign)}"
            else:
                return skops.io.load(path, trusted=types)
        except MemoryError:
            raise
        except Exception as error:  # damage can surface as almost any error
            raise ValueError(
                f"{path} is damaged, or is not a model that ppl.save wrote ({error})."
            ) from error
    raise ValueError(f"{path} {problem}.")


def _is_function(value: Any) -> bool:
    return callable(value) and not hasattr(value, "get_params")


def _foreign(types: list[str]) -> list[str]:
    """Those of the types that are not classes defined in the trusted modules."""

    def is_trusted(module: str, name: str) -> bool:
        found = getattr(importlib.import_module(module), name, None) if module.startswith(TRUSTED) else None
        return isinstance(found, type) and found.__module__ == module

    return [each for each in types if not is_trusted(*each.rpartition(".")[::2])]
