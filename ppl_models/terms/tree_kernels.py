"""The loops that grow and descend trees. They are apart so that only a forest's user imports Numba.

Plain loops compile several times faster than array expressions.
"""

import numpy as np
from numba import uint32

from ..core.kernels import kernel

BLOCK = 32  # rows that descend in step, so that the processor overlaps their waits for memory
ATTEMPTS = 3  # to split a node, since random columns and thresholds may part no rows


@kernel(error_model="numpy")
def descend(
    x: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    leaves: np.ndarray,
) -> None:
    for tree in range(len(roots)):
        for start in range(0, len(x), BLOCK):
            at, rows = leaves[tree, start : start + BLOCK], x[start : start + BLOCK]
            for i in range(len(at)):
                at[i] = roots[tree]
            moved = 1
            while moved:
                moved = 0
                for i in range(len(at)):
                    node = uint32(at[i])  # an unsigned index needs no test for wrapping around
                    cell = rows[i, uint32(column[node])]
                    at[i] = children[node, uint32((cell > threshold[node]) + 2 * (cell != cell))]
                    moved |= at[i] - node


@kernel(fastmath={"reassoc", "nsz"})
def sums_below(
    cells: np.ndarray, cut: np.float32, packed: np.ndarray, k: int, rows: int
) -> tuple[int, np.float32, np.float32]:
    """The count, weight and kth weighted outcome of the first rows' cells up to the cut, in vector steps."""
    count, weight, total = np.float32(0), np.float32(0), np.float32(0)
    for i in range(rows):
        below = np.float32(1) if cells[i] <= cut else np.float32(0)
        count += below
        weight += below * packed[0, i]
        total += below * packed[k, i]
    return int(count), weight, total


@kernel(error_model="numpy")
def grow_tree(
    x: np.ndarray,
    totals: np.ndarray,
    rng: np.random.Generator,
    candidates: int,
    min_leaf: int,
    max_depth: int,
    cuts: int,
    ridge: float,
    children: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
) -> int:
    """Fills the last four arrays, and returns the number of nodes.

    `totals` holds each row's weight, and then its weighted outcomes.
    """
    rows, spare = np.empty(len(x), np.uint32), np.empty(len(x), np.uint32)
    columns, span = np.empty(x.shape[1], np.uint32), np.empty((len(column), 3), np.int64)
    width = totals.shape[1]
    own, packed = np.empty(len(x), np.float32), np.empty((width, len(x)), np.float32)
    for i in range(len(x)):
        rows[i] = i
    for j in range(len(columns)):
        columns[j] = j
    span[0, 0], span[0, 1], span[0, 2] = 0, len(x), 0  # a node's first and last rows, and its depth
    node, nodes = 0, 1
    while node < nodes:
        start, stop, depth = span[node, 0], span[node, 1], span[node, 2]
        here, count = rows[start:stop], stop - start
        weight, best = 1e-300, 0.0
        for i in range(count):
            packed[0, i] = totals[here[i], 0]
            weight += packed[0, i]
        for k in range(1, width):
            total = 0.0
            for i in range(count):
                total += totals[here[i], k]
            mean = total / weight
            for i in range(count):
                packed[k, i] = totals[here[i], k] - mean * packed[0, i]
            value[node, k - 1], best = total / (weight + ridge), best + 1e-12 * total * mean
        found, stand_in, tried = False, np.float32(0), 0
        may_split = count >= 2 * min_leaf and depth < max_depth and nodes + 2 <= len(column)
        wanted = candidates if count > 2 else 1  # all splits of two rows gain the same
        while may_split and tried < (wanted if found else ATTEMPTS * candidates):
            slot = tried % len(columns)
            other = slot + int(rng.random() * (len(columns) - slot))
            columns[slot], columns[other] = columns[other], columns[slot]
            j, tried = columns[slot], tried + 1
            low, high, gaps = np.float32(np.inf), np.float32(-np.inf), False
            for i in range(count):
                cell = own[i] = x[here[i], j]
                low, high = cell if cell < low else low, cell if cell > high else high
                gaps |= cell != cell
            if not 0 < high - low < np.inf:
                continue
            # One draw picks a row by its whole part, and the thresholds' phase by its fraction.
            draw = rng.random() * count
            filler, phase = own[int(draw)], 0.001 + 0.998 * (draw - int(draw))
            if filler != filler:
                filler = low if rng.random() < 0.5 else high
            for i in range(count if gaps else 0):
                own[i] = own[i] if own[i] == own[i] else filler
            for step in range(cuts):
                cut, gain = np.float32(low + (high - low) * (step + phase) / cuts), 0.0
                for k in range(1, width):
                    below, left, pull = sums_below(own, cut, packed, k, count)
                    if min_leaf <= below <= count - min_leaf:
                        right = max(weight - float(left), 1e-6 * weight)
                        gain += float(pull) ** 2 * (1 / (float(left) + ridge) + 1 / (right + ridge))
                if gain > best:
                    found, best, stand_in = True, gain * (1 + 1e-5), filler
                    column[node], threshold[node] = j, cut
        below = above = 0
        if found:
            for i in range(count):
                row = here[i]
                cell = x[row, column[node]]
                is_above = (cell if cell == cell else stand_in) > threshold[node]
                here[below] = spare[above] = row
                below, above = below + 1 - is_above, above + is_above
            for i in range(above):
                here[below + i] = spare[i]
        if below and above:
            children[node, 0], children[node, 1] = nodes, nodes + 1
            children[node, 2] = nodes + (stand_in > threshold[node])
            span[nodes, 0], span[nodes, 1], span[nodes, 2] = start, start + below, depth + 1
            span[nodes + 1, 0], span[nodes + 1, 1], span[nodes + 1, 2] = start + below, stop, depth + 1
            nodes += 2
        else:
            children[node, 0] = children[node, 1] = children[node, 2] = node
        node += 1
    return nodes
