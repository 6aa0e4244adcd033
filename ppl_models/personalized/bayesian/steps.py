"""Where a coefficient jumps: scans of every threshold by cumulative sums."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ...learners.features import Edge, Inputs, Process, Step
from .evidence import Residuals
from .rules import Rules

MIN_SIDE_ROWS = 8
MAX_EDGES = 3
MAX_PROPOSALS = 12
MIN_GAIN = 2.0
CURVE_RANK = 12
SHARP = 5.0  # a scan's gains are too low, and so its edges too blurred, where a smooth part hides a jump

Edges = tuple[Edge, ...]


class Scanner:
    """`pulls` are pairs of each row's score and information about a coefficient: candidates × 2 × rows."""

    def __init__(self, inputs: Inputs, rules: Rules) -> None:
        self.inputs, self.rules = inputs, rules
        self.orders = np.argsort(inputs.u.T, axis=1, kind="stable")

    def step(self, edges: Edges) -> Step:
        return Step(edges, float(self.inside(edges).mean()))

    def inside(self, edges: Edges) -> np.ndarray:
        return Step(edges).features(self.inputs)[:, 0]

    def best_edges(
        self, axis: int, pulls: np.ndarray, sharpness: float = 1.0, curve: np.ndarray | None = None
    ) -> list[tuple[float, Edge]]:
        """For each candidate, the rough gain of a step in its coefficient, and the step's likely place.

        A single candidate may come with the features of a `curve` that has already taken up most of any step.
        """
        order = self.orders[axis][: np.count_nonzero(~np.isnan(self.inputs.u[:, axis]))]
        values, found = self.inputs.u[order, axis], [(0.0, Edge(axis, 0.0, 1.0))] * len(pulls)
        if not len(cuts := np.flatnonzero(np.diff(values))):
            return found
        sums = np.cumsum(pulls.take(order, axis=2), axis=2)
        (score, mass), (all_score, all_mass) = (
            sums.take(cuts, axis=2).swapaxes(0, 1),
            sums[..., -1:].swapaxes(0, 1),
        )
        share = mass / (all_mass + 1e-300)
        information = mass * (1 - share)
        if curve is not None:
            lever = np.sqrt(pulls[0, 1, order, None])
            spanned = np.linalg.qr(lever * np.column_stack([np.ones(len(order)), curve[order]]))[0]
            information = mass - np.square(np.cumsum(lever * spanned, axis=0)[cuts]).sum(axis=1)
        gain = (score - share * all_score) ** 2 / (2 * information.clip(min=0) + 1e-9)
        gain *= np.abs(share - 0.5) <= 0.5 - MIN_SIDE_ROWS / (
            np.count_nonzero(pulls[:, 1], axis=1)[:, None] + 1
        )
        middles, widths = (values[cuts] + values[cuts + 1]) / 2, values[cuts + 1] - values[cuts]
        for k in np.flatnonzero(gain.max(axis=1) * sharpness > MIN_GAIN):
            # Only the highest peak's neighbourhood counts, or a second jump would blur the first.
            near = np.abs(cuts - cuts[gain[k].argmax()]) <= len(values) / 5
            posterior = softmax(sharpness * gain[k, near])
            at = float(posterior @ middles[near])
            blur = np.sqrt(3 * posterior @ ((middles[near] - at) ** 2 + widths[near] ** 2 / 12))
            found[k] = gain[k].max(), Edge(axis, at, float(blur))
        return found

    def proposals(self, state: Residuals, terms: np.ndarray, axes: list[int]) -> list[tuple[Step, int]]:
        """Each term's best steps, over all rows and within its steps, and rivals to its smooth parts."""
        parents: list[tuple[Edges, int]] = [((), int(term)) for term in terms]
        rivals = []
        for part, place in state.fit.expansion.placed():
            if isinstance(part.basis, Process) and (numbers := [k for k in part.basis.axes if k in axes]):
                grown = self._grow(numbers, _pull(state, part.term, state.without(part, place)))
                rivals += [(edges, part.term) for edges in grown]
                if len(part.basis.axes) == 1:
                    pull, curve = (
                        _pull(state, part.term, state.residual),
                        part.features(self.inputs)[:, :CURVE_RANK],
                    )
                    [(gain, edge)] = self.best_edges(numbers[0], pull[None], curve=curve)
                    rivals += [((edge,), part.term)] if gain > 2 * MIN_GAIN else []
            elif isinstance(part.basis, Step) and len(edges := part.basis.edges) < MAX_EDGES:
                parents += [(edges, part.term), ((*edges[:-1], _flipped(edges[-1])), part.term)]
        pulls = np.array([self._within(edges, _pull(state, term, state.residual)) for edges, term in parents])
        found = []
        for axis in axes:
            allowed = [
                k
                for k, (edges, term) in enumerate(parents)
                if self.rules.allows(term, (*Step(edges).axes, axis))
            ]
            for k, (gain, edge) in zip(allowed, self.best_edges(axis, pulls[allowed], SHARP), strict=True):
                edges, term = parents[k]
                if gain > MIN_GAIN:
                    found += [
                        (gain, (*edges, side), term) for side in ([edge, _flipped(edge)] if edges else [edge])
                    ]
        found.sort(key=lambda each: -each[0])
        best = [each[1:] for each in found[: MAX_PROPOSALS + len(terms)]]
        return [(self.step(edges), term) for edges, term in rivals + best]

    def sharpen(self, state: Residuals) -> bool:
        """Place each edge anew, now that the other parts have taken their share. False if there is none."""
        for part, place in state.fit.expansion.placed():
            if isinstance(part.basis, Step):
                pull = _pull(state, part.term, state.without(part, place))
                part.basis = self.step(self._placed(part.basis.edges, pull))
        return any(isinstance(part.basis, Step) for part in state.fit.expansion.parts)

    def _within(self, edges: Edges, pull: np.ndarray) -> np.ndarray:
        return pull * [inside := self.inside(edges), inside**2] if edges else pull

    def _grow(self, axes: list[int], pull: np.ndarray) -> list[Edges]:
        """The best single step, and the best corner on each side of it."""

        def best(within: np.ndarray) -> tuple[float, Edge]:
            return max((self.best_edges(axis, within[None])[0] for axis in axes), key=lambda each: each[0])

        gain, first = best(pull)
        grown: list[Edges] = [(first,)] if gain else []
        for side in (first, _flipped(first)) if gain else ():
            gain, second = best(self._within((side,), pull))
            grown += [self._placed((side, other), pull) for other in (second, _flipped(second)) if gain]
        return grown

    def _placed(self, edges: Edges, pull: np.ndarray) -> Edges:
        for k, edge in enumerate(edges):
            [(gain, moved)] = self.best_edges(
                edge.axis, self._within((*edges[:k], *edges[k + 1 :]), pull)[None]
            )
            if gain > 0:
                edges = (*edges[:k], replace(moved, side=edge.side), *edges[k + 1 :])
        return edges


def _pull(state: Residuals, term: int, residual: np.ndarray) -> np.ndarray:
    lever = state.levers[:, term]
    return np.array([state.by_row(lever * residual), state.by_row(lever**2)])


def _flipped(edge: Edge) -> Edge:
    return replace(edge, side=-edge.side)
