"""How one pipeline meets one case: its wiring, wavelengths, grid and blocks."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import located
from pacore.base.notes import note
from pacore.data import bands
from pacore.data.case import Case
from pacore.data.channels import ChannelData
from pacore.data.geometry import array_shape, default_grid
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.engine.dead_channels import noting_dead_channels
from pacore.engine.files import CaseFiles, label_file, open_files
from pacore.engine.store import Store
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.wiring import Wiring, wire
from pacore.reading.blocks import Block
from pacore.reading.source import Source

#: Samples or pixels that are worked on at once: a dozen frames of 128 × 2048.
_BLOCK_VALUES = 3_200_000
#: A cube with more values than this in a frame goes in strips of that many.
_STRIP_VALUES = 12_000_000
_PREVIEW_PIXELS = 800


@attrs.frozen(kw_only=True, eq=False)
class Plan:
    pipeline: Pipeline
    files: CaseFiles
    store: Store
    wiring: Wiring
    #: The scan's bands that are read, by rising wavelength.
    bands: tuple[int, ...]
    #: `[learned band, band read]`, where a cube is resampled to what the pipeline learned on.
    resampling: Array | None

    @classmethod
    def make(cls, pipeline: Pipeline, case: Case, store: Store) -> Self:
        if pipeline.data.files:
            case = attrs.evolve(case, companions={**pipeline.data.files, **case.companions})
        files = open_files(case, pipeline.data, store)
        for text in files.notes:
            note(text)
        types: dict[str, type] = {name: source.type for name, source in files.sources.items()}
        types |= {"mask": Mask} if "mask" in case.companions else {}
        scan = files.sources["data"]
        selected = scan.selected_bands(pipeline.data.given.under(case.metadata))
        with located(scan.name):
            chosen, resampling = _choose_bands(scan, selected, pipeline.wavelengths_nm)
            layout = (pipeline.layout, *types.items())
            wiring = store.headers.get(layout, lambda: wire(pipeline.steps, types))
        return cls(
            pipeline=pipeline,
            files=files,
            store=store,
            wiring=wiring,
            bands=chosen,
            resampling=resampling,
        )

    @property
    def case(self) -> Case:
        return self.files.case

    @property
    def scan(self) -> Source:
        return self.files.sources["data"]

    @property
    def wavelengths_nm(self) -> Array | None:
        have_nm = self.scan.wavelengths_nm
        return None if have_nm is None else have_nm[list(self.bands)]

    @property
    def last(self) -> str:
        """The last step that runs for this case."""
        return next(reversed(self.wiring.inputs), "<data>")

    @property
    def scored(self) -> str:
        wanted = self.pipeline.evaluate.step
        return wanted if wanted in self.wiring.inputs else self.last

    @cached_property
    def grid(self) -> Grid:
        """What beamformers image onto. The scan decides, so that its companions line up with it."""
        header = self.files.header
        if isinstance(header, Image):
            return header.require_grid()
        settings = self.pipeline.grid
        marked = (
            None if settings.around_truth_mm is None else label_file(self.case, "truth", self.store)
        )
        with located("[grid]"):
            grid = settings.over(default_grid(header), marked.rectangles if marked else ())
        return (
            settings.refined(grid) if array_shape(header.element_positions_mm) == "linear" else grid
        )

    @cached_property
    def in_strips(self) -> bool:
        stages = [self.pipeline.step(name).stage for name in self.wiring.inputs]
        large = self.scan.type is Image and math.prod(self.scan.shape[1:]) > _STRIP_VALUES
        return large and all(stage.per_pixel for stage in stages)

    def blocks(self) -> list[Block]:
        """They do not depend on the wavelengths chosen, so that a sweep can share its work."""
        frames, shots, depth, width = self.scan.shape
        if self.in_strips:
            rows = max(1, _STRIP_VALUES // (shots * width))
            # A reference with as many lines as a strip would be taken for that strip's own.
            heights = {source.shape[2] for source in self.files.sources.values()} - {1, depth}
            while heights & {rows, depth % rows}:
                rows += 1
            return [
                Block(frames=slice(frame, frame + 1), z=slice(z, min(z + rows, depth)))
                for frame in range(frames)
                for z in range(0, depth, rows)
            ]
        pixels = math.prod(self.grid.shape) if self.scan.type is ChannelData else 0
        step = max(1, _BLOCK_VALUES // (shots * max(depth * width, pixels)))
        if any(self.pipeline.step(name).stage.spans_frames for name in self.wiring.inputs):
            step = frames
        return [Block(frames=slice(i, min(i + step, frames))) for i in range(0, frames, step)]

    def preview(self) -> Block:
        """The first block; of a large cube, every few pixels of its first frame."""
        if not self.in_strips:
            return self.blocks()[0]
        every = slice(None, None, max(2, -(-max(self.scan.shape[2:]) // _PREVIEW_PIXELS)))
        return Block(frames=slice(0, 1), z=every, x=every)

    def read(self, name: str, block: Block, wanted: Sequence[int]) -> ChannelData | Image | Mask:
        """A block of the scan's `wanted` bands, or what goes with it of a companion."""
        scan = self.scan
        if name == "mask":
            marked = label_file(self.case, "mask", self.store)
            assert marked is not None
            grid = (
                self.grid if scan.type is ChannelData else getattr(self.files.header, "grid", None)
            )
            whole = grid.shape if grid else (scan.shape[2], scan.shape[3])
            grid = grid and block.of_grid(grid)
            frames = len(range(scan.shape[0])[block.frames])
            return Mask(
                values=np.repeat(marked.draw(block, whole, grid)[None], frames, 0), grid=grid
            )

        source = self.files.sources[name]
        if source is not scan:
            alike = [own == theirs for own, theirs in zip(source.shape, scan.shape, strict=True)]
            parts = zip((block.frames, block.z, block.x), np.delete(alike, 1), strict=True)
            frames_part, z, x = (part if same else slice(None) for part, same in parts)
            block = Block(frames=frames_part, z=z, x=x)
            if name == "ultrasound" or source.shape[1] == 1:
                return source.read(block, source.find_bands(None))
            if source.wavelengths_nm is not None and scan.wavelengths_nm is not None:
                wanted = source.find_bands(self.wavelengths_nm)
            elif not alike[1]:
                return source.read(block, source.find_bands(None))
        data = source.read(block, wanted, mapped=True)  # A caller's own memory map is not copied.
        if isinstance(data, ChannelData):
            return noting_dead_channels(data, source.name)
        if self.resampling is None:
            return data
        return bands.resample(data, self.resampling, self.pipeline.wavelengths_nm)


def _choose_bands(
    scan: Source, selected: list[int], learned_nm: Array | None
) -> tuple[tuple[int, ...], Array | None]:
    chosen = np.array(selected)
    have_nm = scan.wavelengths_nm
    if have_nm is None:
        if learned_nm is not None:
            raise bands.mismatch(None, learned_nm)
        return tuple(chosen.tolist()), None
    chosen = chosen[np.argsort(have_nm[chosen], kind="stable")]
    if learned_nm is None or np.array_equal(have_nm[chosen], learned_nm):
        return tuple(chosen.tolist()), None
    if (found := bands.find_bands(have_nm[chosen], learned_nm)) is not None:
        return tuple(chosen[found].tolist()), None
    if scan.type is ChannelData:
        raise bands.mismatch(have_nm[chosen], learned_nm)
    weights = bands.band_weights(have_nm[chosen], learned_nm)
    note(
        f"{bands.listed(have_nm[chosen])} were resampled to the model's {bands.listed(learned_nm)}."
    )
    used = weights.any(axis=0)
    return tuple(chosen[used].tolist()), weights[:, used]
