"""The loops that grow and descend trees. They are apart so that only a forest's user imports Numba.

Plain loops compile several times faster than array expressions.
"""

import numba
import numpy as np
from numba import uint32

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")

BLOCK = 32  # rows that descend in step, so that the processor overlaps their waits for memory
ATTEMPTS = 3  # to split a node, since random columns and thresholds may part no rows


@kernel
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


@kernel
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
    own, bins = np.empty(len(x), np.float32), np.empty((cuts + 2, width + 1))
    whole, left, packed = np.empty(width + 1), np.empty(width + 1), np.empty((width, len(x)))
    for i in range(len(x)):
        rows[i] = i
    for j in range(len(columns)):
        columns[j] = j
    span[0, 0], span[0, 1], span[0, 2] = 0, len(x), 0  # a node's first and last rows, and its depth
    node, nodes = 0, 1
    while node < nodes:
        start, stop, depth = span[node, 0], span[node, 1], span[node, 2]
        here, count = rows[start:stop], stop - start
        for k in range(width):
            total = 0.0
            for i in range(count):
                packed[k, i] = totals[here[i], k]
                total += packed[k, i]
            whole[k] = total
        best = 0.0
        for k in range(1, width):
            value[node, k - 1] = whole[k] / (whole[0] + ridge + 1e-300)
            best += whole[k] ** 2 / (whole[0] + ridge + 1e-300) * (1 + 1e-9)
        found, stand_in, tried = False, np.float32(0), 0
        may_split = count >= 2 * min_leaf and depth < max_depth and nodes + 2 <= len(column)
        while may_split and tried < (candidates if found else ATTEMPTS * candidates):
            slot = tried % len(columns)
            other = slot + int(rng.random() * (len(columns) - slot))
            columns[slot], columns[other] = columns[other], columns[slot]
            j, tried = columns[slot], tried + 1
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for i in range(count):
                cell = own[i] = x[here[i], j]
                low, high = cell if cell < low else low, cell if cell > high else high
            if not 0 < high - low < np.inf:
                continue
            filler, phase = own[int(rng.random() * count)], 0.001 + 0.998 * rng.random()
            if filler != filler:
                filler = low if rng.random() < 0.5 else high
            scale = cuts / np.float64(high - low)
            for b in range(cuts + 1):
                for k in range(width + 1):
                    bins[b, k] = 0
            for i in range(count):
                b = uint32(((own[i] if own[i] == own[i] else filler) - low) * scale + phase)
                bins[b, width] += 1
                bins[b, 0] += packed[0, i]
                bins[b, 1] += packed[1, i]
                if width > 2:
                    for k in range(2, width):
                        bins[b, k] += packed[k, i]
            for k in range(width + 1):
                left[k] = 0
            for b in range(cuts):
                for k in range(width + 1):
                    left[k] += bins[b, k]
                if min_leaf <= left[width] <= count - min_leaf:
                    gain = 0.0
                    for k in range(1, width):
                        gain += left[k] ** 2 / (left[0] + ridge)
                        gain += (whole[k] - left[k]) ** 2 / (whole[0] - left[0] + ridge)
                    if gain > best:
                        found, best, stand_in = True, gain * (1 + 1e-9), filler
                        column[node], threshold[node] = j, low + (b + 1 - phase) / scale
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
