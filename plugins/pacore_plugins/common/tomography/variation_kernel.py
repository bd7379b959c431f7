"""The solver's step in the pictures: down the gradient, then towards less total variation.

Pictures are `[z, x * record]`, so one loop serves one record and many.
"""

from typing import TypeAlias

import numpy as np

from pacore import Array, kernel

Single: TypeAlias = np.float32

#: Rounds of Chambolle's projection, each of which goes on from the last step's flows.
_ROUNDS = 2
#: Below the 1/4 at which those rounds stop converging.
_RATE = np.float32(0.2)
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel(inline="always")
def _settle(
    aim: Array, above: Array, down: Array, across: Array, weight: Single, row: Array
) -> None:
    """`across` has a pixel of zeros before the row's own."""
    right = across[across.size - row.size :]
    for at in range(row.size):
        row[at] = max(aim[at] + weight * (down[at] - above[at] + right[at] - across[at]), _ZERO)


@kernel(inline="always")
def _flow(row: Array, below: Array, rate: Single, down: Array, across: Array) -> None:
    records = across.size - row.size
    right, following = across[records:], row[records:]
    for at in range(following.size):
        dz, dx = (
            down[at] + rate * (below[at] - row[at]),
            right[at] + rate * (following[at] - row[at]),
        )
        shrink = _ONE / np.sqrt(max(dz * dz + dx * dx, _ONE))
        down[at], right[at] = dz * shrink, dx * shrink
    for at in range(following.size, row.size):
        down[at] = min(max(down[at] + rate * (below[at] - row[at]), -_ONE), _ONE)


@kernel()
def descend(
    pictures: Array,
    gradient: Array,
    change: Array,
    shares: Array,
    step: Single,
    ahead: Single,
    weight: Single,
    down: Array,
    across: Array,
) -> None:
    """Add `shares[x * record]` of `change` to the gradient, and step against it and `ahead` more.

    `change` is used up. `down` and `across` are the dual of the variation, which counts `weight`;
    they have a row of zeros above, and a pixel of zeros to the left. Each round follows a row
    behind the last, so the pictures pass through the cache once.
    """
    rows, rate = len(pictures), _RATE / weight
    for front in range(rows + _ROUNDS):
        if front < rows:
            now, total, aim = pictures[front], gradient[front], change[front]
            for at in range(now.size):
                added = shares[at] * aim[at]
                total[at] += added
                aim[at] = now[at] - step * (total[at] + ahead * added)
        for row in range(min(front, rows - 1), max(front - _ROUNDS, 0) - 1, -1):
            if row < front:
                _flow(
                    pictures[row],
                    pictures[min(row + 1, rows - 1)],
                    rate,
                    down[row + 1],
                    across[row],
                )
            _settle(change[row], down[row], down[row + 1], across[row], weight, pictures[row])
