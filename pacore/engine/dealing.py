"""Shares whole groups of cases out into balanced parts."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from pacore.data.case import Case


def deal(
    cases: Sequence[Case], groups: Mapping[str, str], parts: int, seed: int = 0
) -> list[list[Case]]:
    """Up to `parts` sets of whole groups, each with its share of the classes and values."""
    members = defaultdict(list)
    for case in cases:
        members[groups[case.id]].append(case)

    def stratum(group: str) -> tuple[list[str], float, bytes]:
        values = [case.value or 0 for case in members[group]]
        labels = sorted({case.label or "" for case in members[group]})
        return (
            labels,
            sum(values) / len(values),
            hashlib.sha256(f"{seed or ''}{group}".encode()).digest(),
        )

    parts = max(1, min(parts, len(members)))
    # Each round deals one group to every part. A seed shuffles the rounds, since values that all
    # differ leave nothing else to chance.
    rounds = np.tile(np.arange(parts), (len(members) // parts + 1, 1))
    turns = np.random.default_rng(seed).permuted(rounds, axis=1) if seed else rounds
    place = dict(zip(sorted(members, key=stratum), turns.flat, strict=False))
    dealt: list[list[Case]] = [[] for _ in range(parts)]
    for case in cases:
        dealt[place[groups[case.id]]].append(case)
    return [part for part in dealt if part]
