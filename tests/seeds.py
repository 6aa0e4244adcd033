"""The one source of the tests' random numbers, so that PPL_MODELS_SEED changes all simulated data."""

import os

import numpy as np


def seed_of(stream=0):
    """For a simulation that takes a seed. Streams below a million never recur under another setting."""
    return 1_000_000 * int(os.environ.get("PPL_MODELS_SEED", 0)) + stream


def generator(stream=0):
    return np.random.default_rng(seed_of(stream))
