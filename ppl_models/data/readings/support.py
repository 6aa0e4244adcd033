"""The ends that an outcome evidently cannot pass."""

import numpy as np
from scipy import special

from ..tables import Table
from .evidence import DECISIVE, MAX_ROWS, STRONG, PlainFit, in_own_order, is_clear

SCALES = ((0, 1), (0, 100), (-1, 1))  # shares, percentages and correlations
TIED_SHARE, MIN_TIED = 0.02, 5  # from which the rows at the least or the greatest value are a pile


def find_support(table: Table, y: np.ndarray) -> tuple[float, float]:
    """The lower and the upper end, infinite where open.

    The evidence for an end is the number of rows that the plain fit expects beyond it, since the chance that
    it leaves none there is about e to the minus that. So a sample that has yet to come near is no evidence.
    """
    is_whole = bool((y % 1 == 0).all())
    low = _end(y, [0, -1])
    high = -_end(-y, [0, -1, -100] if y.min() >= 0 else [0, -1])
    if is_score := is_whole and y.min() in (0, 1) and high == y.max():
        low = float(y.min())
    if np.isinf([low, high]).all():
        return low, high
    rows = in_own_order(table, y)[:MAX_ROWS]
    centre, scale = y[rows].mean(), y.std()
    fit = PlainFit.of(table[rows], (y[rows] - centre) / scale)
    mean, width = centre + scale * fit.fitted, scale * np.sqrt(fit.noise + 1e-24)
    below = special.ndtr((low - mean) / width).sum()
    above = special.ndtr((mean - high) / width).sum()
    if low == 0 < y.min() and 1 < below <= DECISIVE:
        below = max(below, _evidence_of_logs(table[rows], y[rows], fit))
    has_low, has_high = below > STRONG, above > STRONG
    # A scale is one hypothesis. But whatever starts at 0 may just not have come to 1 or 100 yet.
    if (low, high) in SCALES:
        has_low = has_low or has_high
        has_high = has_high or (has_low and high == y.max())
    has_low = has_low or (is_score and has_high)
    if not is_clear(has_low * below + has_high * above):
        return -np.inf, np.inf
    return low if has_low else -np.inf, high if has_high else np.inf


def _end(y: np.ndarray, usual: list[int]) -> float:
    """The candidate below: a pile at the least value, or else the first usual end that no row passes."""
    if np.count_nonzero(y == y.min()) >= max(TIED_SHARE * len(y), MIN_TIED):
        return float(y.min())
    return next((float(end) for end in usual if end <= y.min()), -np.inf)


def _evidence_of_logs(table: Table, y: np.ndarray, plain: PlainFit) -> float:
    """For the same fit to the logarithms, whose noise shrinks toward 0. It needs fewer rows to show."""
    logs = np.log(y)
    spread = (len(y) - 1) * np.log(y.std() / logs.std()) - logs.sum()
    return float(PlainFit.of(table, logs).evidence - plain.evidence + spread)
