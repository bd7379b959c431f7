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
from pacore.data.names import class_key
from pacore.evaluation.regions import Course, known_mean
from pacore.evaluation.resampling import holm
from pacore.pipeline.compare import Compare
from pacore.reading.cells import column_key


@attrs.frozen(kw_only=True)
class Difference:
    """A row of groups.csv: b − a, with Welch's 95% interval."""

    region: str
    quantity: str
    a: str
    b: str
    difference: float
    low: float
    high: float
    #: After Holm's correction over all the rows of this quantity.
    p: float
    #: The animals that have a value.
    n_a: int
    n_b: int


@attrs.frozen(kw_only=True)
class Study:
    """The groups of a run, and each animal's measure."""

    compare: Compare
    #: The group of each case, by id.
    group_of: Mapping[str, str]
    #: By quantity, region and group: the measure of each animal that has one.
    measures: Mapping[str, Mapping[str, Mapping[str, Sequence[float]]]]
    #: The quantities that a report pictures, each with its name and unit.
    headings: Mapping[str, str]

    @cached_property
    def differences(self) -> list[Difference]:
        found = []
        for quantity, regions in self.measures.items():
            rows = [
                _welch(region, quantity, *pair)
                for region, groups in regions.items()
                for pair in combinations(groups.items(), 2)
            ]
            corrected = iter(holm([row.p for row in rows if np.isfinite(row.p)]).tolist())
            found += [attrs.evolve(r, p=next(corrected)) if np.isfinite(r.p) else r for r in rows]
        return found


def assign_groups(
    cases: Sequence[Case], animals: Mapping[str, str], compare: Compare
) -> dict[str, str]:
    """The group of each case's id, if the design can be tested. `animals` go by id too."""
    if compare.by is None:
        return {}
    column, groups = column_key(compare.by), dict[str, str]()
    with located("[compare]"):
        if column not in (columns := {name for case in cases for name in case.row}):
            raise InputError(
                f"by is {compare.by!r}, but the cases have no such column. "
                f"{suggest(compare.by, columns)}"
            )
        marked = any(REGIONS in case.companions for case in cases)
        for case in cases:
            group, animal = case.row.get(column), animals[case.id]
            if not group or (marked and REGIONS not in case.companions):
                lacking = REGIONS if group else column
                raise InputError(f"the case {case.id!r} has no {lacking}. Fill in that cell.")
            if groups.setdefault(animal, group) != group:
                raise InputError(
                    f"{animal!r} is in both {groups[animal]!r} and {group!r}, but the test needs "
                    "different animals in each. To compare an animal with itself, set baseline_s "
                    "and response_s."
                )
        members = defaultdict(list)
        for animal, group in groups.items():
            members[group].append(animal)
        for group, own in members.items():
            if len(members) == 1:
                raise InputError(f"every case's {column} is {group!r}. It takes two groups.")
            if len(own) == 1:
                raise InputError(
                    f"the group {group!r} has only one animal, {own[0]!r}, so its spread is "
                    "unknown. Add animals, or leave the group out."
                )
    return {case.id: groups[animals[case.id]] for case in cases}


def measure_animals(
    compare: Compare,
    cases: Sequence[Case],
    animals: Mapping[str, str],
    courses: Mapping[str, Sequence[Course]],
) -> Study:
    """By the scored step, which comes first in `courses`. An animal's scans are averaged."""
    group_of = assign_groups(cases, animals, compare)
    names: dict[str, str] = {}
    headings: dict[str, str] = {}
    scans: dict[tuple[str, str, str, str], list[float]] = defaultdict(list)
    for name, own in courses.items():
        for course in (each for each in own if each.step == own[0].step):
            region = names.setdefault(class_key(course.region), course.region)
            values = course.mean_over(compare.response_s)
            values = values - course.mean_over(compare.baseline_s) if compare.baseline_s else values
            headings = headings or course.featured
            for quantity, value in zip(course.quantities, values.tolist(), strict=True):
                scans[quantity, region, group_of[name], animals[name]].append(value)
    groups = dict.fromkeys(group_of.values())
    measures: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(dict)
    for (quantity, region, group, _), of_animal in scans.items():
        found = measures[quantity].setdefault(region, {each: [] for each in groups})
        if np.isfinite(mean := known_mean(of_animal)):
            found[group].append(float(mean))
    return Study(compare=compare, group_of=group_of, measures=dict(measures), headings=headings)


def _welch(
    region: str,
    quantity: str,
    first: tuple[str, Sequence[float]],
    second: tuple[str, Sequence[float]],
) -> Difference:
    from scipy import stats

    (a, of_a), (b, of_b) = first, second
    low = high = p = np.nan
    # Animals that all agree exactly say nothing about chance.
    if min(len(of_a), len(of_b)) > 1 and (np.ptp(of_a) or np.ptp(of_b)):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            test = stats.ttest_ind(of_b, of_a, equal_var=False)
        (low, high), p = test.confidence_interval(), test.pvalue
    return Difference(
        region=region,
        quantity=quantity,
        a=a,
        b=b,
        difference=float(known_mean(of_b) - known_mean(of_a)),
        low=float(low),
        high=float(high),
        p=float(p),
        n_a=len(of_a),
        n_b=len(of_b),
    )
