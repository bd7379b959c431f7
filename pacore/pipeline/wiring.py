"""Decides which earlier output feeds each input of each step."""

import inspect
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, get_type_hints

import attrs

from pacore.base.errors import InputError, located, suggest
from pacore.base.notes import note
from pacore.base.parameters import members
from pacore.data.case import COMPANIONS
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.pipeline.step import Step
from pacore.plugin.stages import Output, Preprocessor

GRID = "<grid>"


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
    options = members(annotation)
    if isinstance(annotation, TypeVar):
        options = annotation.__constraints__ or members(annotation.__bound__)
    return tuple(cls for cls in options if cls in (*members(Output), Grid))


def type_names(types: Sequence[type]) -> str:
    return " or ".join(cls.__name__ for cls in types)


@attrs.frozen
class Wiring:
    """For one case: the slot that feeds each input of the steps that run, and each slot's type.

    A slot is a step's name, a `file_slot` or `GRID`.
    """

    inputs: dict[str, dict[str, str]]
    types: dict[str, type]

    def needed_for(self, slot: str) -> set[str]:
        """The slot, and all that it is computed from."""
        return {slot}.union(*map(self.needed_for, self.inputs.get(slot, {}).values()))


def wire(steps: Sequence[Step], files: Mapping[str, type]) -> Wiring:
    """`files` gives the type of the scan, as `data`, and of its companions."""
    wiring = Wiring({}, {file_slot(name): cls for name, cls in files.items()})
    slots = {name: file_slot(name) for name in files}
    aside = {file_slot(name) for name in files if name != "data"}
    for step in steps:
        if step.when is not None and step.when not in files:
            continue
        with located(f"step {step.name!r}"):
            inputs = wiring.inputs[step.name] = _inputs(step, slots, aside, wiring.types)
            returns = signature(type(step.stage)).returns
            if not returns or not inputs:
                raise InputError(f"{step.use} must annotate what its __call__ takes and returns.")
        wiring.types[step.name] = returns[0]
        if isinstance(step.stage, Preprocessor):
            replaced = next(iter(inputs.values()))
            wiring.types[step.name] = wiring.types[replaced]
            slots = {name: step.name if slot == replaced else slot for name, slot in slots.items()}
            aside |= {step.name} if replaced in aside else set()
        slots[step.name] = step.name
    used = {slot for inputs in wiring.inputs.values() for slot in inputs.values()}
    for name in files:
        if name != "data" and file_slot(name) not in used:
            note(f"No step uses the {name} files.")
    return wiring


def _inputs(
    step: Step, slots: Mapping[str, str], aside: set[str], types: Mapping[str, type]
) -> dict[str, str]:
    declared = signature(type(step.stage))
    chosen = {}
    for name, wanted in declared.inputs.items():
        slot = slots.get(step.inputs.get(name, name), "")
        if wanted == (Grid,):
            chosen[name] = GRID
        elif types.get(slot) in wanted:
            chosen[name] = slot
        elif name in step.inputs and slot:
            raise InputError(
                f"inputs.{name} must be {type_names(wanted)}, but {step.inputs[name]!r} gives "
                f"{types[slot].__name__}. Name another step."
            )
    for name, wanted in declared.inputs.items():
        if name in chosen:
            continue
        if name in step.inputs or (name in COMPANIONS and name != "mask"):
            candidates = []  # The scan itself must never stand in for its white reference.
        else:
            free = [s for s in dict.fromkeys(slots.values()) if s not in {*aside, *chosen.values()}]
            candidates = [slot for slot in free if types[slot] in wanted]
        if len(candidates) == 1:
            chosen[name] = candidates[0]
        elif name not in declared.optional:
            raise _unwired(step, name, wanted, candidates, {n: types[s] for n, s in slots.items()})
        elif candidates:
            note(f"Step {step.name!r} runs without a {name}: several fit. Set inputs.{name}.")
    return {name: chosen[name] for name in declared.inputs if name in chosen}


def _unwired(
    step: Step, name: str, wanted: Sequence[type], candidates: list[str], known: Mapping[str, type]
) -> InputError:
    if candidates:
        choices = ", ".join(repr(slot.strip("<>")) for slot in candidates)
        return InputError(
            f"its input {name!r} could be any of {choices}. Choose with inputs.{name}."
        )
    if (source := step.inputs.get(name, name)) in COMPANIONS:
        return InputError(
            f"it needs a file {source!r}. Add a column {source} to the manifest, or set "
            f"data.{source} to one file for all scans."
        )
    if wanted == (ChannelData,):
        return InputError(
            "it needs ChannelData, and the scan is an Image already. To look at it, use `pacore "
            "inspect FILE --picture`; if it does hold channels, state its axes in [data]."
        )
    there = ", ".join(f"{each} ({cls.__name__})" for each, cls in known.items())
    return InputError(
        f"its input {name!r} must be {type_names(wanted)}, but before it there is only: {there}. "
        "Add a step that makes one."
    )


def check_inputs(step: Step, earlier: Sequence[Step]) -> None:
    """What can be checked of `inputs` before any scan is read."""
    names = ["data", *COMPANIONS, *(each.name for each in earlier)]
    declared = signature(type(step.stage)).inputs
    for name, source in step.inputs.items():
        if name not in declared:
            raise InputError(f"{step.use} has no input {name!r}. {suggest(name, declared)}")
        if source not in names:
            raise InputError(
                f"inputs.{name}: no earlier step is {source!r}. {suggest(source, names)}"
            )
