"""One block of one case, pulled through the steps.

An output is computed only when it is asked for and is not in the cache. Its key is made of the
keys of its step and its inputs, so a stored result never needs what came before it.
"""

import hashlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import attrs

from pacore.base.devices import device
from pacore.base.errors import located
from pacore.base.notes import collecting_notes
from pacore.base.parameters import members
from pacore.base.state import digest
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.rows import Features
from pacore.engine.calling import call, read_only
from pacore.engine.plan import Plan
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import GRID, file_slot
from pacore.plugin import hooks
from pacore.plugin.stages import Output
from pacore.reading.blocks import Block

Bands: TypeAlias = tuple[int, ...]


@attrs.frozen(kw_only=True)
class Product:
    """An output with its history, which stays true when it comes from the cache."""

    value: Any
    #: What this step and those before it took, by `Step.timer`.
    seconds: dict[str, float] = attrs.field(factory=dict)
    #: The timers that include a plugin's first call, with its imports and compilation.
    cold: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def _after(value: Any, earlier: Sequence[Product], seconds: Mapping[str, float]) -> Product:
    return Product(
        value=value,
        seconds=dict(seconds),
        cold=tuple({timer: None for product in earlier for timer in product.cold}),
        notes=tuple({text: None for product in earlier for text in product.notes}),
    )


@attrs.frozen(eq=False)
class Flow(Mapping[str, Any]):
    """Outputs by step name, with `data` and the companions, each computed on first use."""

    plan: Plan
    block: Block
    _products: dict[tuple[str, Bands], Product] = attrs.field(factory=dict, init=False)

    def __getitem__(self, name: str) -> Any:
        slot = name if name in self.plan.wiring.types else file_slot(name)
        if slot not in self.plan.wiring.types:
            raise KeyError(name)
        return self.product(slot).value

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(slot.strip("<>") for slot in self.plan.wiring.types))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def inputs(self, name: str) -> dict[str, Any]:
        """The arguments of a step."""
        return {
            key: read_only(self.product(slot).value)
            for key, slot in self.plan.wiring.inputs[name].items()
        }

    def product(self, slot: str, bands: Bands | None = None) -> Product:
        bands = bands or self.plan.bands
        if (slot, bands) not in self._products:
            self._products[slot, bands] = self._obtain(slot, bands)
        return self._products[slot, bands]

    def store(self, name: str) -> None:
        """See that a step's output is in the cache, without loading it if it is."""
        cache = self.plan.store.cache
        if cache and not all(cache.has(self._key(name, part)) for part in self._parts(name)):
            self.product(name)

    def _obtain(self, slot: str, bands: Bands) -> Product:
        plan, store = self.plan, self.plan.store
        if slot == GRID:
            return Product(value=plan.grid)
        kind, is_step = plan.wiring.types[slot], slot in plan.wiring.inputs

        def make() -> Product:
            if not is_step:
                return Product(value=plan.read(slot.strip("<>"), self.block, bands))
            step = plan.pipeline.step(slot)
            stored = store.cache is not None and not step.stage.cheap
            return (self._through_cache if stored else self._compute)(step, bands)

        # What every fit and every fold asks for again.
        again = kind in (Features, Mask) or (kind is Image and not is_step)
        if store.cache is None or not again or plan.in_strips:
            return make()
        shelf, key = store.images if kind is Image else store.recent, self._key(slot, bands)
        return shelf.get(key, make, lambda product: product.value.values.nbytes + 2000)

    def _through_cache(self, step: Step, bands: Bands) -> Product:
        cache = self.plan.store.cache
        assert cache is not None
        keys = {part: self._key(step.name, part) for part in self._parts(step.name, bands)}
        pieces = {part: cache.get(key, Product, *members(Output)) for part, key in keys.items()}
        if missing := [part for part, piece in pieces.items() if piece is None]:
            made = self._compute(step, sum(missing, ()))
            for index, part in enumerate(missing):
                pieces[part] = made if len(missing) == 1 else _one_band(made, index, len(missing))
                cache.put(keys[part], pieces[part])
            if len(missing) == len(pieces):
                return made
        return _joined(list(pieces.values()))

    def _compute(self, step: Step, bands: Bands) -> Product:
        plan, store = self.plan, self.plan.store
        slots = plan.wiring.inputs[step.name]
        earlier = {name: self.product(slot, bands) for name, slot in slots.items()}
        arguments = {name: read_only(product.value) for name, product in earlier.items()}
        if store.announces:
            hooks.call("pacore_step_start", case=plan.case, step=step)
        start = time.perf_counter()
        with located(plan.scan.name), located(describe(step, slots)), collecting_notes() as notes:
            output = call(step, arguments, plan.wiring.types[step.name])
        seconds = time.perf_counter() - start
        if store.announces:
            hooks.call("pacore_step_end", case=plan.case, step=step, output=output, seconds=seconds)

        cold = () if type(step.stage) in store.warm else (step.timer,)
        store.warm.add(type(step.stage))
        history = [*earlier.values(), Product(value=None, cold=cold, notes=tuple(notes))]
        times = {timer: time_s for product in history for timer, time_s in product.seconds.items()}
        return _after(output, history, times | {step.timer: seconds})

    def _parts(self, slot: str, bands: Bands | None = None) -> list[Bands]:
        bands = bands or self.plan.bands
        return [(band,) for band in bands] if self._by_band(slot) else [bands]

    def _by_band(self, slot: str) -> bool:
        """Whether each wavelength of this output depends on that wavelength's channels alone."""
        wiring, header = self.plan.wiring, self.plan.files.header
        if slot == file_slot("data"):
            return isinstance(header, ChannelData) and not header.is_pulse_echo
        return (
            slot in wiring.inputs
            and wiring.types[slot] in (ChannelData, Image)
            and self.plan.pipeline.step(slot).stage.per_wavelength
            and all(each == GRID or self._by_band(each) for each in wiring.inputs[slot].values())
        )

    def _key(self, slot: str, bands: Bands) -> str:
        plan = self.plan
        if slot == GRID:
            return self._grid_key
        if slot in plan.wiring.inputs:
            inputs = {
                name: self._key(each, bands) for name, each in plan.wiring.inputs[slot].items()
            }
            parts: tuple[object, ...] = plan.pipeline.step(slot).key, inputs, device()
        else:
            name = slot.strip("<>")
            optical = () if name in ("ultrasound", "mask") else (bands, self._resampling_key)
            # A companion is cut to fit the scan, so it depends on the scan's shape too.
            parts = plan.files.keys[name], optical, self.block, plan.scan.shape
            if name == "mask":  # It is drawn on the scan's pixels.
                parts += (plan.files.keys["data"] if plan.scan.type is Image else self._grid_key,)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    @cached_property
    def _grid_key(self) -> str:
        return digest(self.plan.grid)

    @cached_property
    def _resampling_key(self) -> str:
        plan = self.plan
        return (
            "" if plan.resampling is None else digest(plan.resampling, plan.pipeline.wavelengths_nm)
        )


def describe(step: Step, slots: Mapping[str, str]) -> str:
    """A step with those that feed it, for an error."""
    feeders = [repr(slot) for slot in slots.values() if not slot.startswith("<")]
    return f"step {step.name!r}" + (f" (after {', '.join(feeders)})" if feeders else "")


def _one_band(product: Product, index: int, count: int) -> Product:
    value = product.value.take(wavelength=index)
    return _after(
        value, [product], {timer: each / count for timer, each in product.seconds.items()}
    )


def _joined(pieces: Sequence[Product]) -> Product:
    if len(pieces) == 1:
        return pieces[0]
    parts = [piece.value for piece in pieces]
    seconds: Counter[str] = Counter()
    for piece in pieces:
        seconds.update(piece.seconds)
    return _after(parts[0].join(parts, "wavelength"), pieces, seconds)
