"""Decides which earlier output feeds each input of each step."""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, get_type_hints

import attrs

from pacore.base.annotations import members
from pacore.base.errors import InputError, located, suggest
from pacore.base.notes import note
from pacore.data.case import MASK, REFERENCE, REGIONS
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.tables import Estimates, Features, Labels
from pacore.pipeline.step import Step
from pacore.plugin.companions import registered
from pacore.plugin.stages import Estimator, Metric, Output, Preprocessor, Stage

GRID, SCAN = "<grid>", "<data>"
TRUTHS = ("truth", "label", "value")


def _as_channels(name: str) -> str:
    """The `when` of a step that a file can do without, if it is an image already."""
    return "channels" if name == "data" else f"{name} channels"


def file_slot(name: str) -> str:
    """The scan (`data`) or a companion, as distinct from a step with the same name."""
    return f"<{name}>"


@attrs.frozen
class Signature:
    """The data types that a plugin's `__call__` takes and returns."""

    inputs: dict[str, tuple[type, ...]]
    optional: frozenset[str]
    returns: tuple[type, ...]


@cache
def signature(cls: Any) -> Signature:
    hints = get_type_hints(cls.__call__)
    inputs, optional = {}, set()
    for name, parameter in list(inspect.signature(cls.__call__).parameters.items())[1:]:
        if parameter.default is not parameter.empty:
            optional.add(name)
        if types := _data_types(hints.get(name)):
            inputs[name] = types
        elif name not in optional:
            raise InputError(
                f"{cls.__name__}.__call__ must annotate {name!r} with one of pacore's data types, "
                f"such as `{name}: Image`."
            )
    return Signature(inputs, frozenset(optional), _data_types(hints.get("return")))


def _data_types(annotation: Any) -> tuple[type, ...]:
    return tuple(cls for cls in members(annotation) if cls in (*members(Output), Grid))


def type_names(types: Sequence[type]) -> str:
    return " or ".join(cls.__name__ for cls in types)


@attrs.frozen
class Wiring:
    """For one case: the slot that feeds each input of the steps that run, and each slot's type.

    A slot is a step's name, a `file_slot`, `GRID`, or the features of several slots side by side.
    """

    inputs: dict[str, dict[str, str]]
    types: dict[str, type]
    #: The slots that each joined slot is made of.
    joined: dict[str, tuple[str, ...]] = attrs.field(factory=dict)

    def join(self, slots: Sequence[str]) -> str:
        """The slot that holds the features of all these."""
        slot = " + ".join(parts := tuple(dict.fromkeys(slots)))
        if len(parts) > 1:
            self.joined[slot], self.types[slot] = parts, Features
        return slot

    def sources(self, slot: str) -> tuple[str, ...]:
        """The slots that it is computed from directly."""
        return self.joined.get(slot) or tuple(self.inputs.get(slot, {}).values())

    def needed_for(self, slot: str) -> set[str]:
        """The slot, and all that it is computed from."""
        return {slot}.union(*map(self.needed_for, self.sources(slot)))


def companions_of(steps: Sequence[Step], metrics: Iterable[Metric]) -> dict[str, tuple[type, ...]]:
    """The companions that a pipeline can take, with the types that its steps want of each.

    Any input but a stage's first may be one, unless another step feeds it.
    """
    found: dict[str, tuple[type, ...]] = dict.fromkeys(registered(), ())
    found |= {MASK: (Mask,), REGIONS: (Labels,)}
    for index, step in enumerate(steps):
        fed = {*step.inputs, *(earlier.name for earlier in steps[:index])}
        for name, types in list(signature(type(step.stage)).inputs.items())[1:]:
            if name not in fed and name != "data" and types != (Grid,):
                found[name] = found.get(name) or types
    truths = [truth_types(step.stage) for step in steps if step.stage.learns]
    is_needed = any(Image in each for each in truths) or any(map(takes_reference, metrics))
    return found | {REFERENCE: (Image,)} if is_needed else found


def takes_reference(metric: Metric) -> bool:
    """Whether its truth may be an image, which is the case's `reference`."""
    return Image in list(signature(type(metric)).inputs.values())[-1]


def truth_types(stage: Stage) -> tuple[type, ...]:
    """The types of truth that a stage learns from: the first that a case has."""
    if stage.learns_from is not None:
        return (stage.learns_from,)
    rows = (Estimates, Labels) if isinstance(stage, Estimator) else (Labels, Estimates)
    return (Image, *rows) if Image in signature(type(stage)).returns else rows


def wire(steps: Sequence[Step], files: Mapping[str, type], shown: Collection[str] = ()) -> Wiring:
    """`files` gives the types of the scan, as `data`, and its companions. Some are only `shown`."""
    wiring = Wiring({}, {file_slot(name): cls for name, cls in files.items()})
    slots = {name: file_slot(name) for name in files}
    aside = {file_slot(name) for name in files if name != "data"}
    # The scan itself must never stand in for a companion that a plugin has registered.
    by_name = {*registered(), REFERENCE, REGIONS}
    conditions = {None, *files, *(_as_channels(n) for n in files if files[n] is ChannelData)}
    for step in steps:
        if step.when not in conditions:
            continue
        with located(f"step {step.name!r}"):
            inputs = _inputs(step, slots, aside, wiring, by_name)
            returns = signature(type(step.stage)).returns
            if not returns or not inputs:
                raise InputError(f"{step.use} must annotate what its __call__ takes and returns.")
        wiring.inputs[step.name], wiring.types[step.name] = inputs, returns[0]
        replaced = inputs.get(step.stage.replaces or "")
        if isinstance(step.stage, Preprocessor):
            replaced = next(iter(inputs.values()))
            wiring.types[step.name] = wiring.types[replaced]
        gone = wiring.joined.get(replaced or "", (replaced,))
        slots = {name: step.name if slot in gone else slot for name, slot in slots.items()}
        stays_aside = isinstance(step.stage, Preprocessor) or step.name in shown
        aside |= {step.name} if stays_aside and next(iter(inputs.values())) in aside else set()
        slots[step.name] = step.name
    used = {source for slot in wiring.types for source in wiring.sources(slot)}
    for name in files.keys() - {"data", REFERENCE, REGIONS, *shown}:
        if file_slot(name) not in used:
            note(f"No step uses the {name} files.")
    return wiring


def _inputs(
    step: Step,
    slots: Mapping[str, str],
    aside: set[str],
    wiring: Wiring,
    by_name: Collection[str],
) -> dict[str, str]:
    declared, types = signature(type(step.stage)), wiring.types
    first, chosen = next(iter(declared.inputs), None), {}
    needed = {k: v for k, v in declared.inputs.items() if k not in step.stage.idle_inputs}
    if isinstance(step.stage, Preprocessor) and first in needed.keys() - step.inputs.keys():
        # One that takes channel data or images is meant for the image, once there is one.
        live = [types[slot] for slot in types if slot in slots.values() and slot not in aside]
        needed[first] = tuple(cls for cls in live if cls in needed[first])[-1:] or needed[first]
    for name, wanted in needed.items():
        # A step that this case leaves out adds nothing to a list.
        there = [slots[source] for source in step.sources(name) if source in slots]
        if len(there) > 1 and any(types[each] is not Features for each in there):
            raise InputError(f"inputs.{name} lists several steps, so all must give Features.")
        slot = wiring.join(there)
        unasked = slot in aside and name not in step.inputs and name not in (*by_name, MASK)
        if wanted == (Grid,):
            chosen[name] = GRID
        elif name == first and unasked:
            continue
        elif types.get(slot) in wanted:
            chosen[name] = slot
        elif slot and (unasked or name in step.inputs):
            raise InputError(
                f"inputs.{name} must be {type_names(wanted)}, but {step.inputs.get(name, name)!r} "
                f"gives {types[slot].__name__}. Name another step or file."
            )
    for name, wanted in needed.items():
        if name in chosen:
            continue
        free = [s for s in dict.fromkeys(slots.values()) if s not in {*aside, *chosen.values()}]
        named = name in (*step.inputs, *by_name, step.stage.replaces)
        candidates = [] if named else [slot for slot in free if types[slot] in wanted]
        if len(candidates) == 1 or {types[slot] for slot in candidates} == {Features}:
            chosen[name] = wiring.join(candidates)
        elif name not in declared.optional:
            known = {each: types[slot] for each, slot in slots.items()}
            raise _unwired(
                step, name, wanted, candidates, known, is_file=named, is_first=name == first
            )
        elif candidates:
            note(f"Step {step.name!r} runs without a {name}: several fit. Set inputs.{name}.")
    return {name: chosen[name] for name in declared.inputs if name in chosen}


def _unwired(
    step: Step,
    name: str,
    wanted: Sequence[type],
    candidates: list[str],
    known: Mapping[str, type],
    *,
    is_file: bool,
    is_first: bool,
) -> InputError:
    if candidates:
        choices = ", ".join(repr(slot.strip("<>")) for slot in candidates)
        return InputError(
            f"its input {name!r} could be any of {choices}. Choose with inputs.{name}."
        )
    source = step.sources(name)[0]
    if source in TRUTHS:
        return InputError(
            f"its input {name!r} asks for the case's {source}, which a step sees only in `fit`, as "
            "each example's truth. Learn from it there, or give the input another name."
        )
    as_file = (
        f"a column {source} to the manifest, with a file in every row, or set data.{source} to one "
        "file for all scans"
    )
    if is_file:
        return InputError(f"it needs a file {source!r}. Add {as_file}.")
    if wanted == (ChannelData,) and is_first:
        return InputError(
            "it needs ChannelData, and the scan is an Image already. To look at it, use `pacore "
            "inspect FILE --picture`; if it does hold channels, state its axes in [data]."
        )
    there = ", ".join(f"{each} ({cls.__name__})" for each, cls in known.items())
    return InputError(
        f"its input {name!r} must be {type_names(wanted)}, but before it there is only: {there}. "
        f"Add a step that makes one{'' if is_first else ', or add ' + as_file}."
    )


def check_inputs(step: Step, earlier: Sequence[Step], companions: Collection[str]) -> None:
    """What can be checked of `inputs` before any scan is read."""
    known = [*companions, *map(_as_channels, ["data", *companions])]
    if step.when not in (None, *known):
        raise InputError(f"when is {step.when!r}. {suggest(step.when or '', known)}")
    names = ["data", *companions, *(each.name for each in earlier)]
    declared = signature(type(step.stage)).inputs
    for name in step.inputs:
        if name not in declared:
            raise InputError(f"{step.use} has no input {name!r}. {suggest(name, declared)}")
        for source in (each for each in step.sources(name) if each not in names):
            raise InputError(
                f"inputs.{name}: no earlier step is {source!r}. {suggest(source, names)}"
            )
