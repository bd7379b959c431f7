"""The sections of a report that show regions and groups."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from pacore.evaluation.groups import Difference, Study
from pacore.evaluation.regions import Course, by_region
from pacore.evaluation.result import Result
from pacore.output import regional_figures as figures
from pacore.output.regional_figures import Courses
from pacore.output.section import Section, cell_text

_MAX_REGIONS, _MAX_ROWS, _MAX_QUANTITIES = 6, 200, 4


def regional_sections(result: Result) -> Iterator[Section]:
    by_step: dict[str, dict[str, list[Course]]] = defaultdict(lambda: defaultdict(list))
    for name, own in result.methods[0].regions.items():
        for course in own:
            by_step[course.step][name].append(course)
    steps = {step: by_region(courses) for step, courses in by_step.items()}
    if not steps:
        return
    scored, study = next(iter(steps.values())), result.study
    first = figures.first_of(scored)
    if study:
        yield _groups(study, first.featured)
    rows = [
        [name, region, round(course.pixels.mean()), _answered(course), *_means(course, first)]
        for region, by_case in scored.items()
        for name, course in by_case.items()
    ]
    yield Section(
        title="Regions",
        text=f"The table gives the step {first.step}, as the mean over all frames. regions.csv "
        f"has every frame of every saved step.{_left_out(scored, len(rows))}",
        figures=[
            figure
            for regions in steps.values()
            if (shown := dict(islice(_with_values(regions).items(), _MAX_REGIONS)))
            for figure in figures.of_regions(shown, study, is_scored=regions is scored)
        ],
        header=["id", "region", "pixels", "answered", *first.headings[:_MAX_QUANTITIES]],
        rows=rows[:_MAX_ROWS],
    )


def _answered(course: Course) -> str:
    return f"{course.answered[:, :1].sum() / course.pixels.sum():.0%}"


def _means(course: Course, first: Course) -> list[float]:
    """Under the headings of `first`, since scans may differ in their wavelengths."""
    means = dict(zip(course.quantities, course.mean_over().tolist(), strict=True))
    return [means.get(quantity, np.nan) for quantity in first.quantities[:_MAX_QUANTITIES]]


def _with_values(regions: Courses) -> Courses:
    return {
        region: by_case
        for region, by_case in regions.items()
        if any(course.answered.any() for course in by_case.values())
    }


def _left_out(regions: Courses, rows: int) -> str:
    shown, said = _with_values(regions), ""
    if empty := [region for region in regions if region not in shown]:
        said += f" No pixel has an answer in: {', '.join(empty)}."
    if len(shown) > _MAX_REGIONS:
        said += f" The figures show the first {_MAX_REGIONS} regions."
    return said + f" The table shows its first {_MAX_ROWS} rows." * (rows > _MAX_ROWS)


def _groups(study: Study, headings: Mapping[str, str]) -> Section:
    compare = study.compare
    measure = "its mean over the region and over all frames"
    if compare.response_s:
        measure = "its regional mean from {:g} to {:g} s".format(*compare.response_s)
    if compare.baseline_s:
        measure += ", minus that from {:g} to {:g} s".format(*compare.baseline_s)
    test = "the paired t-test" if compare.paired else "Welch's t-test"
    shown = (d for d in study.differences if d.quantity in headings and (d.n_a or d.n_b))
    rows = [_row(each, headings[each.quantity]) for each in shown]
    return Section(
        title=f"Groups by {compare.by}",
        text=f"Each animal counts once, by {measure}. The interval and p are from {test}, and p is "
        "corrected by Holm's method over all comparisons of its quantity. groups.csv has every "
        "quantity, and animals.csv every animal.",
        figures=[
            figures.of_animals(study, quantity, heading, regions[:_MAX_REGIONS])
            for quantity, heading in headings.items()
            if (regions := [r for r, own in study.values[quantity].items() if any(own.values())])
        ],
        header=["region", "quantity", "a: mean ± SD (n)", "b: mean ± SD (n)", "b − a [95%]", "p"],
        rows=rows[:_MAX_ROWS],
    )


def _row(row: Difference, heading: str) -> list[object]:
    """All its numbers end at the second digit of the larger spread, as a paper's would."""
    spread = np.fmax(row.sd_a, row.sd_b)
    decimals = max(0, 1 - math.floor(math.log10(spread))) if spread > 0 else None

    def text(value: float) -> str:
        is_rounded = decimals is not None and math.isfinite(value)
        return f"{value:,.{decimals}f}" if is_rounded else cell_text(value)

    return [
        row.region,
        heading,
        f"{row.a}: {text(row.mean_a)} ± {text(row.sd_a)} ({row.n_a})",
        f"{row.b}: {text(row.mean_b)} ± {text(row.sd_b)} ({row.n_b})",
        f"{text(row.difference)} [{text(row.low)}, {text(row.high)}]",
        row.p,
    ]
