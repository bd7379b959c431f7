"""A beamformer puts a point where it is."""

from contextlib import suppress

import numpy as np

from pacore.authoring.checks import scenes
from pacore.authoring.checks.common import CheckError, Trial, failing_with, require
from pacore.authoring.checks.scenes import POINT_X_MM, POINT_Z_MM
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.plugin.stages import Stage

_TOLERANCE_MM = 0.5
_GENERAL = (
    "A pixel is heard at distance / sound_speed_m_s, less start_time_s, by the element at "
    "element_positions_mm."
)


def point_source(trial: Trial[Stage]) -> None:
    """On a line of elements, or on the first other geometry that it does not refuse."""
    for data in (scenes.point_source(), *_others().values()):
        with suppress(InputError):
            x_mm, z_mm = _brightest_mm(trial.outcome[0], data)
            break
    else:
        raise CheckError("It refuses a line, a ring and plane waves. Accept at least one of them.")
    hint = _GENERAL
    if _near(-x_mm, z_mm):
        hint = "It is mirrored left to right: take each trace's x from element_positions_mm."
    elif z_mm < 0.7 * POINT_Z_MM:
        hint = "Is the delay two-way? The absorber is the source, so sound travels one way."
    require(_near(x_mm, z_mm), f"{_misplaced(x_mm, z_mm)} {hint}")


def other_geometries(trial: Trial[Stage]) -> None:
    """What it does not refuse, it images rightly."""
    for name, data in _others().items():
        advice = f"Handle {name}, or raise pacore.InputError."
        with failing_with(advice), suppress(InputError):
            x_mm, z_mm = _brightest_mm(trial.outcome[0], data)
            require(_near(x_mm, z_mm), f"{_misplaced(x_mm, z_mm)} {advice}")


def _others() -> dict[str, ChannelData]:
    return {
        "a ring of elements (pacore.array_shape tells)": scenes.point_source(scenes.RING_MM),
        "plane-wave echoes (data.is_pulse_echo)": scenes.point_source(angles_deg=(0.0,)),
    }


def _brightest_mm(beamformer: Stage, data: ChannelData) -> tuple[float, float]:
    """The centre of the bright pixels, since coherence has a plateau and RF several crests."""
    grid = scenes.point_grid()
    image = beamformer(data.frame(0), grid)
    picture = np.nan_to_num(image.values[0, 0], nan=-np.inf if image.kind == "db" else 0)
    if image.kind == "db":
        picture = 10 ** (picture / 20)
    picture = np.maximum(picture, 0) if image.kind == "coherence" else np.abs(picture)
    rows, columns = np.nonzero(picture >= 0.7 * picture.max())
    return float(np.median(grid.x_mm[columns])), float(np.median(grid.z_mm[rows]))


def _near(x_mm: float, z_mm: float) -> bool:
    return bool(np.hypot(x_mm - POINT_X_MM, z_mm - POINT_Z_MM) <= _TOLERANCE_MM)


def _misplaced(x_mm: float, z_mm: float) -> str:
    return (
        f"A point at x = {POINT_X_MM:.1f}, z = {POINT_Z_MM:.1f} mm came out at "
        f"x = {x_mm:.1f}, z = {z_mm:.1f} mm."
    )
