"""Codes for missing among the predictors of a model that takes no missing values."""

from dataclasses import dataclass, replace

import numpy as np

from .design import Design
from .gaps import SAMPLE_ROWS, Imputer
from .tables import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class FilledDesign(Design):
    """In the columns at `coded`, a gap stands for the column's mean given the rest of the row."""

    coded: tuple[int, ...]
    imputer: Imputer

    @classmethod
    def around(cls, design: Design, table: Table, coded: tuple[int, ...]) -> FilledDesign:
        imputer = Imputer.fit(design.matrix(table[:: -(-len(table) // SAMPLE_ROWS)]))
        return cls(**vars(replace(design, takes_gaps=True)), coded=coded, imputer=imputer)

    def matrix(self, table: Table, role: str = "X") -> np.ndarray:
        table.select([j for j in self.positions if j not in self.coded]).require_finite(role)
        return self.imputer.fill(super().matrix(table, role))
