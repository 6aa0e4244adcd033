"""The compiled scan of every threshold along one axis. It is apart so that only a search imports Numba."""

import numpy as np

from ....core.kernels import kernel

MIN_SIDE_ROWS = 8
NEGLIGIBLE = 30.0  # nats below the best threshold


@kernel(error_model="numpy")
def scan(
    evidence: np.ndarray, order: np.ndarray, values: np.ndarray, spanned: np.ndarray, sharpness: float
) -> tuple[float, float, float]:
    """The best step's rough gain, and the mean and the half-width of its place's posterior.

    `evidence` holds each row's score and information. The rows at `order` have the ascending `values`.
    `spanned` is the information about each step that the model has taken; if empty, a constant's share.
    """
    all_score, all_mass, informative = 0.0, 1e-300, 1
    for row in order:
        all_score, all_mass = all_score + evidence[0, row], all_mass + evidence[1, row]
        informative += evidence[1, row] > 0
    gains, score, mass, best = np.empty(len(order)), 0.0, 0.0, -1
    gains[best], widest = 0.0, 0.5 - MIN_SIDE_ROWS / informative
    for i in range(len(order) - 1):
        score, mass = score + evidence[0, order[i]], mass + evidence[1, order[i]]
        share, gains[i] = mass * (1 / all_mass), 0.0
        if values[i] < values[i + 1] and abs(share - 0.5) <= widest:
            information = mass - (spanned[i] if len(spanned) else mass * share)
            gains[i] = (score - share * all_score) ** 2 / (2 * max(information, 0.0) + 1e-9)
            best = i if gains[i] > gains[best] else best
    if best < 0:
        return 0.0, 0.0, 1.0
    # Only the highest peak's neighbourhood counts, or a second jump would blur the first.
    total, first, second, reach = 0.0, 0.0, 0.0, len(order) // 5
    for i in range(max(best - reach, 0), min(best + reach + 1, len(order) - 1)):
        below = sharpness * (gains[best] - gains[i])
        if below < NEGLIGIBLE and values[i] < values[i + 1]:
            chance, width = np.exp(-below), values[i + 1] - values[i]
            middle = values[i] + width / 2 - values[best]
            total, first = total + chance, first + chance * middle
            second += chance * (middle**2 + width**2 / 12)
    return gains[best], values[best] + first / total, np.sqrt(3 * (second / total - (first / total) ** 2))
