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


@attrs.frozen(eq=False)
class Keys:
    """Those of one block. Each is found once, though every later step's key holds it."""

    _plan: Plan
    _block: Block
    _found: dict[tuple[str, Bands], str] = attrs.field(factory=dict, init=False)

    def of(self, slot: str, bands: Bands) -> str:
        if (slot, bands) not in self._found:
            self._found[slot, bands] = _hashed(self._parts(slot, bands))
        return self._found[slot, bands]

    def of_survey(self, name: str) -> str:
        """For what a step finds in the whole scan."""
        plan = self._plan
        whole = Keys(plan, Block())._of_inputs(name, plan.selection.bands)
        return _hashed(("survey", plan.steps[name].key, device(), whole))

    def _of_inputs(self, name: str, bands: Bands) -> dict[str, str]:
        return {each: self.of(slot, bands) for each, slot in self._plan.wiring.inputs[name].items()}

    def _parts(self, slot: str, bands: Bands) -> object:
        plan, block = self._plan, self._block
        if slot == GRID:
            slices = None if plan.slices_mm is None else digest(plan.slices_mm)
            return plan.grid.key, slices, plan.grid.default_field, plan.grid.default_pixel
        if step := plan.steps.get(slot):
            survey = self.of_survey(slot) if step.stage.surveys else None
            return step.key, device(), self._of_inputs(slot, bands), survey
        if slot in plan.wiring.joined:
            return [(each, self.of(each, bands)) for each in plan.wiring.joined[slot]]
        name, opened = slot.strip("<>"), plan.opened
        optical = (bands, plan.selection.resampling_key) if opened.shares_bands(name) else ()
        if slot != SCAN and plan.blocks.descent(slot).is_shared:
            block = attrs.evolve(
                block, frames=slice(None)
            )  # What is made of it serves every block.
        # A companion is cut to fit the scan and may take its grid, so it depends on those too.
        drawn = None if slot == SCAN else plan.drawn_grid
        grid = drawn and (drawn.key, plan.grid.key)
        return opened.keys[name], optical, block, plan.scan.shape, grid, plan.wiring.types[slot]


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


def _hashed(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
