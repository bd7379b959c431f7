"""Compares groups region by region. The animal is the unit, never a pixel or a frame."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations

import attrs
import numpy as np

from pacore.base.errors import InputError, located, suggest
from pacore.data.case import REGIONS, Case
from pacore.evaluation.folds import group_key
from pacore.evaluation.regions import Course, by_region, known_mean, known_sd
from pacore.evaluation.resampling import holm
from pacore.pipeline.compare import Compare
from pacore.reading.cells import column_key


@attrs.frozen(kw_only=True)
class Measure:
    """A row of animals.csv: one animal's mean over its scans that have a value."""

    animal: str
    group: str
    region: str
    quantity: str
    #: NaN where no baseline is set.
    baseline: float
    response: float
    #: What is compared: the response, less any baseline.
    measure: float
    scans: int


@attrs.frozen(kw_only=True)
class Difference:
    """A row of groups.csv: b − a, with its 95% interval."""

    region: str
    quantity: str
    a: str
    b: str
    difference: float
    low: float
    high: float
    #: After Holm's correction over all the rows of this quantity.
    p: float
    #: The animals that have a value; in a paired test, one in both groups.
    n_a: int
    n_b: int
    mean_a: float
    sd_a: float
    mean_b: float
    sd_b: float


@attrs.frozen(kw_only=True)
class Study:
    """The groups of a run, and each animal's measure."""

    compare: Compare
    #: The group and the animal of each case, by id.
    group_of: Mapping[str, str]
    animal_of: Mapping[str, str]
    measures: Sequence[Measure]

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(self.group_of.values()))

    @cached_property
    def values(self) -> dict[str, dict[str, dict[str, dict[str, float]]]]:
        """By quantity, region, group and animal: the measures that are known."""
        found: dict[str, dict[str, dict[str, dict[str, float]]]] = defaultdict(dict)
        groups = self.groups
        for each in self.measures:
            own = found[each.quantity].setdefault(each.region, {group: {} for group in groups})
            if np.isfinite(each.measure):
                own[each.group][each.animal] = each.measure
        return dict(found)

    @cached_property
    def differences(self) -> list[Difference]:
        found = []
        for quantity, regions in self.values.items():
            rows = [
                self._difference(region, quantity, a, b)
                for region in regions
                for a, b in combinations(self.groups, 2)
            ]
            corrected = iter(holm([row.p for row in rows if np.isfinite(row.p)]).tolist())
            found += [attrs.evolve(r, p=next(corrected)) if np.isfinite(r.p) else r for r in rows]
        return found

    def _difference(self, region: str, quantity: str, a: str, b: str) -> Difference:
        first, second = (self.values[quantity][region][group] for group in (a, b))
        if self.compare.paired:
            both = [animal for animal in first if animal in second]
            first, second = ({animal: own[animal] for animal in both} for own in (first, second))
        of_a, of_b = list(first.values()), list(second.values())
        low, high, p = _test(of_a, of_b, paired=self.compare.paired)
        return Difference(
            region=region,
            quantity=quantity,
            a=a,
            b=b,
            difference=float(known_mean(of_b) - known_mean(of_a)),
            low=low,
            high=high,
            p=p,
            n_a=len(of_a),
            n_b=len(of_b),
            mean_a=float(known_mean(of_a)),
            sd_a=float(known_sd(of_a)),
            mean_b=float(known_mean(of_b)),
            sd_b=float(known_sd(of_b)),
        )


def _test(of_a: list[float], of_b: list[float], *, paired: bool) -> tuple[float, float, float]:
    """The interval of b − a and p, by the paired t-test or by Welch's."""
    from scipy import stats

    varying = [np.subtract(of_b, of_a)] if paired else [np.array(of_a), np.array(of_b)]
    # Animals that all agree exactly say nothing about chance.
    if min(map(len, varying)) < 2 or not any(map(np.ptp, varying)):
        return np.nan, np.nan, np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = (
            stats.ttest_rel(of_b, of_a) if paired else stats.ttest_ind(of_b, of_a, equal_var=False)
        )
    low, high = test.confidence_interval()
    return float(low), float(high), float(test.pvalue)


def assign_groups(
    cases: Sequence[Case], animals: Mapping[str, str], compare: Compare
) -> dict[str, str]:
    """The group of each case's id, if the design can be tested. `animals` go by id too."""
    if compare.by is None:
        return {}
    column, spellings, group_of = column_key(compare.by), dict[str, str](), dict[str, str]()
    members: dict[str, set[str]] = defaultdict(set)
    with located("[compare]"):
        if column not in (columns := {name for case in cases for name in case.row}):
            raise InputError(
                f"by is {compare.by!r}, but the cases have no such column. "
                f"{suggest(compare.by, columns)}"
            )
        marked = any(REGIONS in case.companions for case in cases)
        for case in cases:
            group = case.row.get(column)
            if not group or (marked and REGIONS not in case.companions):
                lacking = REGIONS if group else column
                raise InputError(f"the case {case.id!r} has no {lacking}. Fill in that cell.")
            group_of[case.id] = group = spellings.setdefault(group_key(group), group)
            members[group].add(animals[case.id])
        if len(members) == 1:
            raise InputError(f"every case's {column} is {group!r}. It takes two groups.")
        _require_testable(members, paired=compare.paired)
    return group_of


def _require_testable(members: Mapping[str, set[str]], *, paired: bool) -> None:
    for a, b in combinations(members, 2):
        shared = members[a] & members[b]
        if paired and len(shared) < 2:
            raise InputError(
                f"paired is true, but fewer than two animals are in both {a!r} and {b!r}. Name "
                "each scan's animal in a column `animal`, or leave paired out."
            )
        if shared and not paired:
            raise InputError(
                f"the animal {min(shared)!r} is in both {a!r} and {b!r}. If the same animals were "
                "scanned in each, set paired = true. If they are different animals, give each a "
                "name of its own."
            )
    for group, own in members.items():
        if len(own) == 1:
            raise InputError(
                f"the group {group!r} has only one animal, {min(own)!r}, so its spread is "
                "unknown. Add animals, or leave the group out."
            )


def measure_animals(
    compare: Compare,
    cases: Sequence[Case],
    animals: Mapping[str, str],
    courses: Mapping[str, Sequence[Course]],
) -> Study:
    """By the scored step, which comes first in each case's `courses`."""
    group_of = assign_groups(cases, animals, compare)
    scored = {name: [c for c in own if c.step == own[0].step] for name, own in courses.items()}
    scans: dict[tuple[str, str, str, str], list[list[float]]] = defaultdict(list)
    for region, by_case in by_region(scored).items():
        for name, course in by_case.items():
            response = course.mean_over(compare.response_s)
            baseline = course.mean_over(compare.baseline_s) if compare.baseline_s else None
            columns = (
                (response * np.nan, response, response)
                if baseline is None
                else (baseline, response, response - baseline)
            )
            for quantity, row in zip(course.quantities, np.transpose(columns), strict=True):
                own = scans[animals[name], group_of[name], region, quantity]
                own += [row.tolist()] if np.isfinite(row[-1]) else []
    measures = [
        Measure(
            animal=animal,
            group=group,
            region=region,
            quantity=quantity,
            baseline=baseline,
            response=response,
            measure=measure,
            scans=len(rows),
        )
        for (animal, group, region, quantity), rows in scans.items()
        for baseline, response, measure in [known_mean(np.reshape(rows, (-1, 3))).tolist()]
    ]
    return Study(compare=compare, group_of=group_of, animal_of=animals, measures=measures)
