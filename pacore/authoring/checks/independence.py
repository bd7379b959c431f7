"""A stage gives the same result however the runner cuts its input up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacore.authoring.checks.calls import (
    TABLES,
    StageTrial,
    first_input,
    in_frames,
    on_rows,
    pools_of,
    surveyed,
    unpacked,
)
from pacore.authoring.checks.common import (
    agree,
    failing_with,
    may_refuse,
    reloaded,
    require,
)
from pacore.data.channels import ChannelData
from pacore.data.tables import Estimates, Features


def frames(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    stage, pools = surveyed(stage, inputs), pools_of(stage, inputs)
    for index in range(output.sizes["frame"]):
        alone = stage(**in_frames(inputs, np.flatnonzero(pools == index)))
        require(
            _same(alone, output.frame(index)),
            "A frame's result depends on the other frames, and long scans come in blocks. Take "
            "maxima and means within each frame, find them in survey, or set spans_frames.",
        )
    (name, first), *others = inputs.items()
    if isinstance(first, Features | Estimates) and not others and pools.max() == len(pools) - 1:
        _rows_as_frames(lambda table: stage(**{name: table}), first)


def _rows_as_frames(stage: Callable[[Any], Any], table: Features | Estimates) -> None:
    """In a table of lesions or of spectra each row is a frame, and may well come alone."""
    few = table.select(np.linspace(0, len(table.values) - 1, 8).astype(int))
    with may_refuse():
        together = stage(few)
        require(
            all(_same(stage(few.frame(row)), together.frame(row)) for row in range(8)),
            "A row's answer depends on the other rows, and each row of a table is a case of its "
            "own. Learn means and scales in fit, or raise pacore.InputError for rows that are no "
            "pixels.",
        )


def _same(first: Any, second: Any) -> bool:
    """Labels can stay as they are while the scores behind them move."""
    is_scored = getattr(first, "scores", None) is not None
    return agree(first.values, second.values) and (
        not is_scored or agree(first.scores, second.scores)
    )


def blocks(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    count = first_input(inputs).sizes["frame"]
    found = surveyed(stage, *(in_frames(inputs, index) for index in range(count)))
    require(
        agree(found(**inputs).values, output.values),
        "What survey finds depends on how the scan is cut into blocks. Add up over all of them.",
    )
    with failing_with(
        "Keep what it finds in annotated fields: `x: float | None = pacore.fitted()`."
    ):
        again = reloaded(found)(**inputs)
    require(
        agree(again.values, output.values),
        "From the cache, what survey found gives another result. Keep it in fitted() fields.",
    )


def merged(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    stage, pool = surveyed(stage, inputs), np.flatnonzero(pools_of(stage, inputs) == 0)
    if len(pool) > 1:
        earlier, later = (stage(**in_frames(inputs, part)) for part in (pool[:-1], pool[-1:]))
        require(
            agree(stage.merge(earlier, later, 1 / len(pool)).values, output.frame(0).values),
            "Two parts of a pool merge into another frame than the whole pool gives. `share` is "
            "the later part's share of the frames.",
        )


def wavelengths(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    stage, (name, data) = surveyed(stage, inputs), next(iter(inputs.items()))
    if isinstance(data, ChannelData) and not data.is_pulse_echo:
        last = data.take(wavelength=-1)
        require(
            agree(stage(**inputs | {name: last}).values, output.values[:, -1:]),
            "A wavelength's result depends on the others, and the cache holds each alone. Take "
            "maxima and means within each wavelength, or set per_wavelength = False.",
        )


def pixels(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    stage, first = surveyed(stage, inputs), first_input(inputs)
    depth, _ = (
        (first.rows.shape or (0, 0)) if isinstance(first, TABLES) else first.values.shape[-2:]
    )

    def top(data: Any, lines: int) -> Any:
        if not isinstance(data, TABLES):
            return data.take(z=slice(lines))
        if data.rows.shape is None:
            return data
        return on_rows(data, data.rows.take(np.indices(data.rows.shape)[0]) < lines)

    lines = depth // 2 - 1
    strip = stage(**{name: top(each, lines + stage.reach_pixels) for name, each in inputs.items()})
    require(
        _same(top(strip, lines), top(output, lines)),
        "A pixel's result depends on other pixels, and large cubes come in strips. Remove "
        "per_pixel, raise reach_pixels, or learn what pixels share in fit.",
    )
