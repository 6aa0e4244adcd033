"""The No-U-Turn sampler (Hoffman and Gelman 2014, with multinomial draws) for a single parameter.

On a line a U-turn is a change in the momentum's sign, and the step size leaves no mass to adapt. So plain
floats sample in less time than a general sampler takes to import.
"""

import math
import random
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

LogDensity = Callable[[float], tuple[float, float]]  # its value and its slope

TARGET_ACCEPT = 0.8
MAX_DEPTH = 10
MAX_ENERGY_ERROR = 1000.0


class State(NamedTuple):
    position: float
    momentum: float
    lp: float
    slope: float
    energy: float


class Draw(NamedTuple):
    """A position, and the sampler's statistics by ArviZ's names."""

    position: float
    diverging: bool
    energy: float
    lp: float
    tree_depth: int
    reached_max_treedepth: bool
    n_steps: int
    step_size: float
    acceptance_rate: float


def sample(
    log_density: LogDensity,
    center: float,
    scale: float,
    *,
    draws: int,
    tune: int,
    chains: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Draws and statistics, each chain × draw. Chains begin within three of `scale` from `center`."""
    found: list[Draw] = []
    for _ in range(chains):
        own = random.Random(int(rng.integers(2**62)))  # NumPy is slow to give one number at a time
        chain = _chain(log_density, center + scale * own.uniform(-3, 3), scale, tune, own)
        found += islice(chain, tune, tune + draws)
    columns = (np.reshape(each, (chains, draws)) for each in zip(*found, strict=True))
    stats = dict(zip(Draw._fields, columns, strict=True))
    return stats.pop("position"), stats


def _chain(
    log_density: LogDensity, position: float, step: float, tune: int, rng: random.Random
) -> Iterator[Draw]:
    """The first `tune` draws set the step size, by the paper's dual averaging and with its constants."""
    state = State(position, 0.0, *log_density(position), 0.0)
    anchor = settled = math.log(step)
    shortfall = 0.0
    for t in range(1, tune + 1):
        state, draw = _transition(log_density, state, step, rng)
        shortfall += (TARGET_ACCEPT - draw.acceptance_rate - shortfall) / (t + 10)
        log_step = anchor - 20 * math.sqrt(t) * shortfall
        step, settled = math.exp(log_step), settled + (log_step - settled) * t**-0.75
        yield draw
    while True:
        # A fixed step could keep pace with the orbit, and return to where it began.
        state, draw = _transition(log_density, state, math.exp(settled) * rng.uniform(0.9, 1.1), rng)
        yield draw


def _transition(log_density: LogDensity, state: State, step: float, rng: random.Random) -> tuple[State, Draw]:
    momentum = rng.gauss()
    chosen = start = State(state.position, momentum, state.lp, state.slope, momentum**2 / 2 - state.lp)
    ends, total, accepted = {-1: start, 1: start}, 1.0, 0.0
    depth = steps = 0
    turned = diverging = False
    while not turned and depth < MAX_DEPTH:
        side = 1 if rng.random() < 0.5 else -1
        branch, weights = [], []
        for _ in range(2**depth):
            end = ends[side] = _leapfrog(log_density, ends[side], side * step)
            diverging = not abs(end.energy - start.energy) < MAX_ENERGY_ERROR
            branch.append(end)
            weights.append(0.0 if diverging else math.exp(min(start.energy - end.energy, 700)))
            steps, accepted = steps + 1, accepted + min(weights[-1], 1)
            if turned := diverging or end.momentum * branch[0].momentum < 0:
                break  # no point of this branch could have reached the start, so none may be chosen
        else:
            if rng.random() * total < sum(weights):
                chosen = rng.choices(branch, weights)[0] if depth else end
            total, depth, turned = total + sum(weights), depth + 1, end.momentum * momentum < 0
    return chosen, Draw(
        chosen.position, diverging, chosen.energy, chosen.lp, depth, not turned, steps, step, accepted / steps
    )


def _leapfrog(log_density: LogDensity, state: State, step: float) -> State:
    momentum = state.momentum + step * state.slope / 2
    position = state.position + step * momentum
    lp, slope = log_density(position)
    momentum += step * slope / 2
    return State(position, momentum, lp, slope, momentum * momentum / 2 - lp)
