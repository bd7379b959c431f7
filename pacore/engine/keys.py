"""The key under which each output is stored: a hash of all that it is made from."""

import hashlib
from typing import TypeAlias

import attrs

from pacore.base.devices import device
from pacore.base.state import digest
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.engine.plan import Plan
from pacore.pipeline.wiring import GRID, SCAN
from pacore.reading.blocks import Block

Bands: TypeAlias = tuple[int, ...]


def key(plan: Plan, slot: str, block: Block, bands: Bands) -> str:
    parts: tuple[object, ...]
    if slot == GRID:
        grid_key = (
            plan.grid.key if plan.slices_mm is None else digest(plan.grid.key, plan.slices_mm)
        )
        return repr((grid_key, plan.grid.default_field, plan.grid.default_pixel))
    if step := plan.steps.get(slot):
        parts = step.key, device(), _input_keys(plan, slot, block, bands)
        parts += (survey_key(plan, slot),) if step.stage.surveys else ()
    elif slot in plan.wiring.joined:
        parts = tuple((each, key(plan, each, block, bands)) for each in plan.wiring.joined[slot])
    else:
        name, opened = slot.strip("<>"), plan.opened
        optical = (bands, plan.selection.resampling_key) if opened.shares_bands(name) else ()
        if plan.blocks.descent(slot).is_shared:  # So what is made of it serves every block.
            block = attrs.evolve(block, frames=slice(None))
        # A companion is cut to fit the scan and may take its grid, so it depends on those too.
        drawn = None if slot == SCAN else plan.drawn_grid
        grid = drawn and (drawn.key, plan.grid.key)
        parts = opened.keys[name], optical, block, plan.scan.shape, grid, plan.wiring.types[slot]
    return _hashed(parts)


def survey_key(plan: Plan, name: str) -> str:
    """For what a step finds in the whole scan."""
    whole = _input_keys(plan, name, Block(), plan.selection.bands)
    return _hashed(("survey", plan.steps[name].key, device(), whole))


def stored_parts(plan: Plan, slot: str, bands: Bands | None = None) -> list[Bands]:
    """The bands of each piece in which an output is stored."""
    bands = bands or plan.selection.bands
    return [(band,) for band in bands] if is_by_band(plan, slot) else [bands]


def is_by_band(plan: Plan, slot: str) -> bool:
    """Whether each wavelength of this output depends on that wavelength's channels alone."""
    if slot == SCAN:
        return plan.scan.type is ChannelData and not plan.scan.is_pulse_echo
    step = plan.steps.get(slot)
    return (
        step is not None
        and plan.wiring.types[slot] in (ChannelData, Image)
        and step.stage.per_wavelength
        and not step.stage.surveys
        and all(
            each == GRID or is_by_band(plan, each) for each in plan.wiring.inputs[slot].values()
        )
    )


def _input_keys(plan: Plan, name: str, block: Block, bands: Bands) -> dict[str, str]:
    return {each: key(plan, slot, block, bands) for each, slot in plan.wiring.inputs[name].items()}


def _hashed(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
