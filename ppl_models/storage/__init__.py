"""Saved models. docs/saving.md describes the format, and tests/saved holds files that must keep opening."""

import inspect
import json
import os
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..core.files import staged
from ..core.notices import listed
from ..core.options import check_choice
from . import format3
from .archive import Reader, Writer
from .records import Unsafe, build, map_records

FORMAT_VERSION = 4
HEADER = "ppl-models.json"


def save(model: Any, path: str | os.PathLike[str], *, training_rows: bool = False) -> None:
    """Write a fitted model to one file, whole or not at all.

    The file holds what prediction needs. `training_rows=True` adds the training and target rows, which
    `diagnose`, `estimate`, LOO, `to_pymc` and the plots of the data need.
    """
    check_is_fitted(model)
    check_choice("training_rows", training_rows, (True, False))
    path = Path(path)
    with staged(path.parent) as scratch, zipfile.ZipFile(scratch / path.name, "w") as archive:
        writer = Writer(archive, training_rows)
        try:
            root = writer.encode(model)
        except Unsafe as error:
            raise ValueError(_why_unsaved(model, error)) from None
        header = {"format": FORMAT_VERSION, "written_by": version("ppl-models")}
        text = json.dumps({**header, "model": root, "records": writer.records}, allow_nan=False)
        archive.writestr(HEADER, text, zipfile.ZIP_DEFLATED)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one. No code from the file is run."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read(HEADER))
                if header["format"] <= FORMAT_VERSION:
                    return build(_records(archive, header))
            problem = f"needs ppl-models {header['written_by']} or newer: it has format {header['format']}"
        except Unsafe as error:
            problem = f"is not safe to load: it holds {error}"
        except MemoryError:
            raise
        except Exception as error:  # damage can surface as almost any error
            raise ValueError(
                f"{path} is damaged, or is not a model that ppl.save wrote ({error})."
            ) from error
    raise ValueError(f"{path} {problem}.")


def _records(archive: zipfile.ZipFile, header: dict[str, Any]) -> Any:
    """The model, as records of today's format."""
    if header["format"] <= 2:
        from .upgrade import read_skops_archive

        saved = read_skops_archive(archive)
    else:
        saved = Reader(archive, header["records"]).decode(header["model"])
    return map_records(saved, format3.upgrade) if header["format"] <= 3 else saved


def _why_unsaved(model: Any, error: Unsafe) -> str:
    options = model.get_params().items()
    if functions := [name for name, value in options if inspect.isfunction(value) or inspect.ismethod(value)]:
        return (
            f"Cannot save the function in {listed(functions)}: a saved model holds data and no code. "
            "Use a built-in option instead, or refit the model where you need it."
        )
    return f"Cannot save this model: it holds {error}. A saved model holds only data that is safe to load."
