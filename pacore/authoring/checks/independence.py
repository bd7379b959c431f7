"""A stage gives the same result however the runner cuts its input up."""

from typing import Any

import attrs
import numpy as np

from pacore.authoring.checks.calls import (
    TABLES,
    StageTrial,
    first_input,
    in_frame,
    on_rows,
    unpacked,
)
from pacore.authoring.checks.common import (
    agree,
    require,
)
from pacore.data.channels import ChannelData


def frames(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    for index in range(output.sizes["frame"]):
        require(
            agree(stage(**in_frame(inputs, index)).values, output.frame(index).values),
            "A frame's result depends on the other frames, and long scans come in blocks. Take "
            "maxima and means within each frame, learn them in fit, or set spans_frames.",
        )


def wavelengths(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    name, data = next(iter(inputs.items()))
    if isinstance(data, ChannelData) and not data.is_pulse_echo:
        last = attrs.evolve(
            data, values=data.values[:, -1:], wavelengths_nm=None, pulse_energy=None
        )
        require(
            agree(stage(**inputs | {name: last}).values, output.values[:, -1:]),
            "A wavelength's result depends on the others, and the cache holds each alone. Take "
            "maxima and means within each wavelength, or set per_wavelength = False.",
        )


def pixels(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    first = first_input(inputs)
    depth, _ = (
        (first.rows.shape or (0, 0)) if isinstance(first, TABLES) else first.values.shape[-2:]
    )

    def strip(data: Any) -> Any:
        if isinstance(data, TABLES):
            if data.rows.shape is None:
                return data
            return on_rows(data, data.rows.take(np.indices(data.rows.shape)[0]) < depth // 2 - 1)
        grid = data.grid and attrs.evolve(data.grid, z_mm=data.grid.z_mm[: depth // 2 - 1])
        return attrs.evolve(data, values=data.values[..., : depth // 2 - 1, :], grid=grid)

    require(
        agree(stage(**{k: strip(v) for k, v in inputs.items()}).values, strip(output).values),
        "A pixel's result depends on other pixels, and large cubes come in strips. Remove "
        "per_pixel, or learn what pixels share in fit.",
    )
