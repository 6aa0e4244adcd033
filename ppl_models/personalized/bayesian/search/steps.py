"""Where a coefficient jumps: scans of every threshold by cumulative sums."""

from dataclasses import replace

import numpy as np

from ....terms.expansion import Part
from ....terms.features import Edge, Inputs, Process, Step
from .evidence import Residuals
from .rules import Rules

MAX_EDGES = 3
MAX_PROPOSALS = 12
MIN_GAIN = 2.0
CURVE_RANK = 12
SHARP = 5.0  # a scan's gains are too low, and so its edges too blurred, where a smooth part hides a jump

Edges = tuple[Edge, ...]


class Scanner:
    """An `evidence` is each row's score and information about a coefficient: 2 × rows."""

    def __init__(self, inputs: Inputs, rules: Rules) -> None:
        self.inputs, self.rules = inputs, rules
        self.sorted: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def step(self, edges: Edges) -> Step:
        return Step(edges, float(self.inside(edges).mean()))

    def inside(self, edges: Edges) -> np.ndarray:
        return Step(edges).features(self.inputs)[:, 0]

    def best_edge(
        self, axis: int, evidence: np.ndarray, sharpness: float = 1.0, curve: np.ndarray | None = None
    ) -> tuple[float, Edge]:
        """The rough gain of a step in a coefficient, or 0 if it is slight, and the step's likely place.

        `curve` holds the features of a part that has already taken up most of any step.
        """
        from .step_kernel import scan

        if axis not in self.sorted:
            values = self.inputs.u[:, axis]
            order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
            self.sorted[axis] = order.astype(np.uint32), values[order]
        (order, values), spanned = self.sorted[axis], np.empty(0)
        if not len(order):  # a column can be missing in all of a factor's rows, and `scan` checks no bounds
            return 0.0, Edge(axis, 0.0, 1.0)
        if curve is not None:
            column = np.sqrt(evidence[1, order, None])
            directions = np.linalg.qr(column * np.column_stack([np.ones(len(order)), curve[order]]))[0]
            spanned = np.square(np.cumsum(column * directions, axis=0)).sum(axis=1)
        gain, at, blur = scan(evidence, order, values, spanned, sharpness)
        return gain if gain * sharpness > MIN_GAIN else 0.0, Edge(axis, at, blur)

    def proposals(self, state: Residuals, terms: np.ndarray, axes: list[int]) -> list[tuple[Step, int]]:
        """Each term's best steps, over all rows and within its steps, and rivals to its smooth parts."""
        parents: list[tuple[Edges, int]] = [((), int(term)) for term in terms]
        rivals = []
        for part, place in state.fit.expansion.placed():
            if isinstance(part.basis, Process) and (numbers := [k for k in part.basis.axes if k in axes]):
                grown = self._grow(numbers, _evidence(state, part.term, state.without(part, place)))
                rivals += [(edges, part.term) for edges in grown]
                if len(part.basis.axes) == 1:
                    evidence, curve = (
                        _evidence(state, part.term, state.residual),
                        part.features(self.inputs)[:, :CURVE_RANK],
                    )
                    gain, edge = self.best_edge(numbers[0], evidence, curve=curve)
                    rivals += [((edge,), part.term)] if gain > 2 * MIN_GAIN else []
            elif isinstance(part.basis, Step) and len(edges := part.basis.edges) < MAX_EDGES:
                parents += [(edges, part.term), ((*edges[:-1], _flipped(edges[-1])), part.term)]
        found = []
        for edges, term in parents:
            evidence = self._within(edges, _evidence(state, term, state.residual))
            for axis in (axis for axis in axes if self.rules.allows(term, (*Step(edges).axes, axis))):
                gain, edge = self.best_edge(axis, evidence, SHARP)
                if gain > MIN_GAIN:
                    sides = [edge, _flipped(edge)] if edges else [edge]
                    found += [(gain, (*edges, side), term) for side in sides]
        found.sort(key=lambda each: -each[0])
        best = [each[1:] for each in found[: MAX_PROPOSALS + len(terms)]]
        return [(self.step(edges), term) for edges, term in rivals + best]

    def sharpened(self, state: Residuals, part: Part, place: slice) -> Part:
        """With a step's edges placed anew, now that the other parts have taken their share."""
        if not isinstance(part.basis, Step):
            return part
        evidence = _evidence(state, part.term, state.without(part, place))
        return replace(part, basis=self.step(self._placed(part.basis.edges, evidence)))

    def _within(self, edges: Edges, evidence: np.ndarray) -> np.ndarray:
        return evidence * [inside := self.inside(edges), inside**2] if edges else evidence

    def _grow(self, axes: list[int], evidence: np.ndarray) -> list[Edges]:
        """The best single step, and the best corner on each side of it."""

        def best(within: np.ndarray) -> tuple[float, Edge]:
            return max((self.best_edge(axis, within) for axis in axes), key=lambda each: each[0])

        gain, first = best(evidence)
        grown: list[Edges] = [(first,)] if gain else []
        for side in (first, _flipped(first)) if gain else ():
            gain, second = best(self._within((side,), evidence))
            grown += [self._placed((side, other), evidence) for other in (second, _flipped(second)) if gain]
        return grown

    def _placed(self, edges: Edges, evidence: np.ndarray) -> Edges:
        for k, edge in enumerate(edges):
            gain, moved = self.best_edge(edge.axis, self._within((*edges[:k], *edges[k + 1 :]), evidence))
            if gain > 0:
                edges = (*edges[:k], replace(moved, side=edge.side), *edges[k + 1 :])
        return edges


def _evidence(state: Residuals, term: int, residual: np.ndarray) -> np.ndarray:
    column = state.term_columns[:, term]
    return np.array([state.by_row(column * residual), state.by_row(column**2)])


def _flipped(edge: Edge) -> Edge:
    return replace(edge, side=-edge.side)
