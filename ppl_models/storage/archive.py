"""Values as JSON, with their arrays as members of a zip archive."""

import math
import zipfile
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from ..base.model import Model
from .records import Record, check_skops, load_skops, tag_of


class Writer:
    """Whatever JSON lacks becomes a dictionary with one key, which says what it is."""

    def __init__(self, archive: zipfile.ZipFile, training_rows: bool) -> None:
        self.archive, self.training_rows = archive, training_rows
        self.records: list[dict[str, Any]] = []
        self._known: dict[int, tuple[Any, int]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_):
            return {"scalar": [value.dtype.name, self.encode(value.item())]}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list | range | pd.Index):
            return [self.encode(item) for item in value]
        if isinstance(value, pd.Series):
            return {"series": self.encode([value.to_numpy(), value.index, value.index.name, value.name])}
        if isinstance(value, pd.Timedelta):
            return {"timedelta": value.isoformat()}
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if type(value) is dict:
            return {"dict": self.encode([list(pair) for pair in value.items()])}
        if type(value) is np.ndarray:
            return self._array(value)
        if isinstance(value, MetadataRequest):  # it refers to its estimator, which holds it
            methods = {name: each for name, each in vars(value).items() if hasattr(each, "requests")}
            return {"routing": {name: each.requests for name, each in methods.items() if each.requests}}
        if tag := tag_of(value):
            return {"record": self._record(tag, value)}
        if isinstance(value, BaseEstimator):
            return {
                "estimator": [self._skops(object.__new__(type(value))), self.encode(value.__getstate__())]
            }
        if type(value).__module__.startswith("pytensor."):
            from .priors import describe

            return {"prior": self.encode(list(describe(value)))}
        return self._skops(value)

    def _record(self, tag: str, value: Any) -> int:
        if id(value) not in self._known:
            drop = isinstance(value, Model) and value.has_rows and not self.training_rows
            kept = value.without_rows() if drop else value
            fields = {name: self.encode(item) for name, item in vars(kept).items()}
            self.records.append({"tag": tag, "fields": fields})
            self._known[id(value)] = value, len(self.records) - 1  # held, so that its id is not reused
        return self._known[id(value)][1]

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype == object:
            return {"objects": self.encode(array.tolist())}
        name = f"{len(self.archive.filelist)}.npy"
        with self.archive.open(name, "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return {"array": name}

    def _skops(self, value: Any) -> Any:
        import skops.io

        data, name = skops.io.dumps(value), f"{len(self.archive.filelist)}.skops"
        check_skops(data)
        self.archive.writestr(name, data)
        return {"skops": name}


class Reader:
    def __init__(self, archive: zipfile.ZipFile, records: list[dict[str, Any]]) -> None:
        self.archive = archive
        self.records: list[Record] = []
        for each in records:  # a record refers only to earlier ones
            fields = {name: self.decode(item) for name, item in each["fields"].items()}
            self.records.append(Record(each["tag"], fields))

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"float": text}:
                return float(text)
            case {"scalar": [kind, number]}:
                return np.dtype(kind).type(self.decode(number))
            case {"series": parts}:
                values, labels, axis, name = self.decode(parts)
                return pd.Series(values, pd.Index(labels, name=axis), name=name)
            case {"timedelta": text}:
                return pd.Timedelta(text)
            case {"prior": parts}:
                from .priors import rebuild

                return rebuild(*self.decode(parts))
            case {"routing": methods}:
                routing = MetadataRequest(owner=None)
                for name, requests in methods.items():
                    for param, alias in requests.items():
                        vars(routing)[name].add_request(param=param, alias=alias)
                return routing
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"objects": items}:
                return np.array(self.decode(items), dtype=object)
            case {"array": name}:
                with self.archive.open(name) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            case {"record": position}:
                return self.records[position]
            case {"skops": name}:
                return load_skops(self.archive.read(name))
            case {"estimator": [empty, state]}:
                estimator = self.decode(empty)
                estimator.__setstate__(self.decode(state))
                return estimator
        return value
