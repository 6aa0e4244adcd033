"""Where a coefficient jumps: scans of every threshold by cumulative sums."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from .bases import Box, Edge, Smooth
from .evidence import Residuals
from .expansion import Rows

MIN_SIDE_ROWS = 8
MAX_EDGES = 3
MAX_PROPOSALS = 40
SHARP = 5.0  # a scan's gains are too low, and so its edges too blurred, where a smooth part hides a jump

Edges = tuple[Edge, ...]


class Scanner:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.orders = np.argsort(rows.u.T, axis=1, kind="stable")

    def box(self, edges: tuple[Edge, ...]) -> Box:
        return Box(edges, float(self.inside(edges).mean()))

    def inside(self, edges: tuple[Edge, ...]) -> np.ndarray:
        return Box(edges).features(self.rows)[:, 0]

    def best_edges(
        self, axis: int, levers: np.ndarray, residual: np.ndarray, sharpness: float = 1.0
    ) -> list[tuple[float, Edge]]:
        """For each row of `levers`, the rough gain of a step in its effect, and the step's likely place."""
        order = self.orders[axis][: np.count_nonzero(~np.isnan(self.rows.u[:, axis]))]
        values, levers = self.rows.u[order, axis], levers[:, order]
        cuts = np.flatnonzero(np.diff(values))
        if not len(cuts):
            return [(0.0, Edge(axis, 0.0, 1.0))] * len(levers)
        score, mass = np.cumsum(levers * residual[order], axis=1), np.cumsum(levers**2, axis=1)
        count = np.cumsum(levers != 0, axis=1)
        share = mass[:, cuts] / (mass[:, -1:] + 1e-300)
        gain = (score[:, cuts] - share * score[:, -1:]) ** 2 / (2 * mass[:, cuts] * (1 - share) + 1e-9)
        gain *= np.minimum(count[:, cuts], count[:, -1:] - count[:, cuts]) >= MIN_SIDE_ROWS
        middles, widths = (values[cuts] + values[cuts + 1]) / 2, values[cuts + 1] - values[cuts]
        # Only the highest peak's neighbourhood counts, or a second jump would blur the first.
        near = np.abs(cuts - cuts[gain.argmax(axis=1), None]) <= len(values) / 5
        posterior = softmax(np.where(near, sharpness * gain, -np.inf), axis=1)
        at = posterior @ middles
        blur = np.sqrt(3 * np.sum(posterior * ((middles - at[:, None]) ** 2 + widths**2 / 12), axis=1))
        return [
            (top, Edge(axis, float(a), float(b)))
            for top, a, b in zip(gain.max(axis=1), at, blur, strict=True)
        ]

    def proposals(self, state: Residuals, terms: np.ndarray, axes: list[int]) -> list[tuple[Box, int]]:
        """Each term's best steps, over all rows and within its boxes, and rivals to its smooth parts."""
        parents: list[tuple[Edges, int]] = [((), int(term)) for term in terms]
        rivals = []
        for part, place in state.fit.expansion.placed():
            if isinstance(part.basis, Smooth):
                if numbers := [axis for axis in part.basis.axes if axis in axes]:
                    grown = self._grow(numbers, state.levers[:, part.term], state.without(part, place))
                    rivals += [(edges, part.term) for edges in grown]
            elif len(edges := part.basis.edges) < MAX_EDGES:
                parents += [(edges, part.term), ((*edges[:-1], _flipped(edges[-1])), part.term)]
        levers = np.array([self.inside(edges) * state.levers[:, term] for edges, term in parents])
        found = []
        for axis in axes:
            for (edges, term), (gain, edge) in zip(
                parents, self.best_edges(axis, levers, state.residual, SHARP), strict=True
            ):
                if gain > 1:
                    sides = [edge, _flipped(edge)] if edges else [edge]
                    found += [(gain, (*edges, side), term) for side in sides]
        found.sort(key=lambda each: -each[0])
        return [
            (self.box(edges), term) for edges, term in rivals + [each[1:] for each in found[:MAX_PROPOSALS]]
        ]

    def sharpen(self, state: Residuals) -> None:
        """Place each edge anew, now that the other parts have taken their share of the noise."""
        for part, place in state.fit.expansion.placed():
            if isinstance(part.basis, Box):
                residual = state.without(part, place)
                part.basis = self.box(self._placed(part.basis.edges, state.levers[:, part.term], residual))

    def _grow(self, axes: list[int], lever: np.ndarray, residual: np.ndarray) -> list[Edges]:
        """The best single step, and the best corner on each side of it."""

        def best(levers: np.ndarray) -> Edge:
            return max(
                (self.best_edges(axis, levers[None], residual)[0] for axis in axes), key=lambda each: each[0]
            )[1]

        first = best(lever)
        grown: list[Edges] = [(first,)]
        for side in (first, _flipped(first)):
            second = best(self.inside((side,)) * lever)
            grown += [self._placed((side, other), lever, residual) for other in (second, _flipped(second))]
        return grown

    def _placed(self, edges: Edges, lever: np.ndarray, residual: np.ndarray) -> Edges:
        for k, edge in enumerate(edges):
            within = self.inside((*edges[:k], *edges[k + 1 :])) * lever
            [(gain, moved)] = self.best_edges(edge.axis, within[None], residual)
            if gain > 0:
                edges = (*edges[:k], replace(moved, side=edge.side), *edges[k + 1 :])
        return edges


def _flipped(edge: Edge) -> Edge:
    return replace(edge, side=-edge.side)
