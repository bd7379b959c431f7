"""Shares whole groups of cases out into balanced parts."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pacore.data.case import Case


def deal(cases: Sequence[Case], groups: Mapping[str, str], parts: int) -> list[list[Case]]:
    """Up to `parts` sets of whole groups, each with its share of the classes and values."""
    members = defaultdict(list)
    for case in cases:
        members[groups[case.id]].append(case)

    def stratum(group: str) -> tuple[list[str], float, bytes]:
        values = [case.value or 0 for case in members[group]]
        labels = sorted({case.label or "" for case in members[group]})
        return labels, sum(values) / len(values), hashlib.sha256(group.encode()).digest()

    place = {group: index % parts for index, group in enumerate(sorted(members, key=stratum))}
    return [
        [case for case in cases if place[groups[case.id]] == part]
        for part in range(min(parts, len(members)))
    ]
