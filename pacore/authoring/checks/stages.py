"""The contract of a pipeline's step."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np

from pacore.authoring.checks import common, independence, points, samples
from pacore.authoring.checks.calls import (
    TABLES,
    StageTrial,
    first_input,
    fit_and_call,
    in_frames,
    on_rows,
    on_scan,
    pools_of,
    surveyed,
    unpacked,
)
from pacore.authoring.checks.common import (
    Trial,
    UnusableError,
    failing_with,
    identical,
    require,
)
from pacore.base.checks import Array
from pacore.base.errors import located
from pacore.base.parameters import fitted_fields
from pacore.base.state import encode, plain
from pacore.data.case import REFERENCE
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.rows import Rows
from pacore.data.tables import Estimates, Features, Labels
from pacore.engine.calling import read_only
from pacore.pipeline.wiring import TRUTHS, signature, type_names
from pacore.plugin.stages import Beamformer, Preprocessor, Stage
from pacore.plugin.training import Example


def checks_for(stage: Stage) -> Iterator[tuple[str, Callable[[], None]]]:
    trial = Trial(stage, samples.for_stage, fit_and_call)
    takes: list[set[type]] = []
    returns: tuple[type, ...] = ()
    with suppress(Exception):  # The first check reports it.
        takes = [set(types) for types in signature(type(stage)).inputs.values()]
        returns = signature(type(stage)).returns
    first = takes[0] if takes else set()
    named = {
        "types-and-shapes": (_types_and_shapes, True),
        "inputs-unchanged": (_inputs_unchanged, True),
        "same-twice": (_same_twice, True),
        "fitted-state-saved": (_fitted_state_saved, stage.learns),
        "empty-mask": (_empty_mask, set().union(*takes) & {Mask, *TABLES}),
        "blank-rows": (_blank_rows, first & {Features, Estimates}),
        "classes-from-one": (_classes_from_one, Labels in returns),
        "shared-companions": (_shared_companions, any(Image in each for each in takes[1:])),
        "frames-independent": (independence.frames, not stage.spans_frames),
        "blocks-independent": (independence.blocks, stage.surveys),
        "pools-merge": (independence.merged, type(stage).merge is not Stage.merge),
        "wavelengths-independent": (
            independence.wavelengths,
            stage.per_wavelength and ChannelData in first,
        ),
        "pixels-independent": (independence.pixels, stage.per_pixel or stage.reach_pixels),
        "figures": (_figures, hasattr(stage, "figures")),
        "point-source": (points.point_source, isinstance(stage, Beamformer)),
        "other-geometries": (points.other_geometries, isinstance(stage, Beamformer)),
    }
    yield "declared", lambda: _declared(stage)
    yield "parameters-saved", lambda: common.parameters_survive(stage)
    yield from (
        (name, partial(check, trial)) for name, (check, applies) in named.items() if applies
    )


def _declared(stage: Stage) -> None:
    advice = "Annotate its inputs and output, as in `__call__(self, image: Image) -> Mask`."
    if not callable(stage):
        raise UnusableError(f"It has no method __call__, which does the work. Add one. {advice}")
    with failing_with(advice, UnusableError):
        found = signature(type(stage))
    if not (found.inputs and found.returns):
        raise UnusableError(f"The runner cannot tell what it takes and returns. {advice}")
    for name in sorted(found.inputs.keys() & {*TRUTHS, REFERENCE}):
        raise UnusableError(
            f"Its input {name!r} is what its answers are scored against, which a new scan does not "
            "have. Learn from Example.truth in fit, or give the input another name."
        )
    try:
        inspect.signature(stage.fit).bind([])
    except TypeError:
        raise UnusableError(
            "Write `fit(self, examples)`. pacore.gather(examples, Labels) makes arrays of those."
        ) from None
    common.declared(stage)


def _types_and_shapes(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    _require_fit(stage, inputs, output)
    required = {k: v for k, v in inputs.items() if k not in signature(type(stage)).optional}
    if len(required) < len(inputs):
        advice = f"Allow for {' and '.join(inputs.keys() - required.keys())} being None."
        with failing_with(advice), common.may_refuse():
            _require_fit(stage, required, on_scan(stage, required))


def _require_fit(stage: Stage, inputs: Mapping[str, Any], output: Any) -> None:
    first, frames = first_input(inputs), int(pools_of(stage, inputs).max()) + 1
    wanted: Any = (
        (type(first),) if isinstance(stage, Preprocessor) else signature(type(stage)).returns
    )
    if not isinstance(output, wanted):
        raise UnusableError(f"It returned {type(output).__name__}. Return {type_names(wanted)}.")
    if isinstance(output, TABLES) and frames == first.sizes["frame"]:
        _require_rows(inputs, output.rows)
    elif isinstance(stage, Beamformer) or isinstance(output, Mask):
        grids = (each.shape for each in inputs.values() if isinstance(each, Grid))
        area = next(grids, first.values.shape[2:])
        shape = (frames, *first.values.shape[1 : 1 if isinstance(output, Mask) else 2], *area)
        axes = "frame, z, x" if isinstance(output, Mask) else "frame, wavelength, z, x"
        require(
            output.values.shape == shape or isinstance(first, TABLES),
            f"Its values have the shape {output.values.shape}. Make it {shape}: [{axes}].",
        )
    require(
        output.sizes["frame"] == frames,
        f"It made {output.sizes['frame']} frames of {first.sizes['frame']}, where {frames} were "
        "due. Answer for each frame, or say in pools(frames) which of them become one.",
    )
    require(not np.isinf(output.values).any(), "It returned infinity. Use NaN for no answer.")


def _require_rows(inputs: Mapping[str, Any], rows: Rows) -> None:
    first = first_input(inputs)
    if isinstance(first, TABLES):
        wanted, advice = first.rows, f"rows={next(iter(inputs))}.rows"
    elif isinstance(first, Image):
        mask = next((each for each in inputs.values() if isinstance(each, Mask)), None)
        wanted, advice = Rows.of(first, mask), "rows=Rows.of(image, mask)"
    else:
        return
    one_to_a_frame = rows.shape is None and len(rows) == wanted.frames
    if not (one_to_a_frame or np.array_equal(_covered(rows), _covered(wanted))):
        raise UnusableError(
            f"Its rows do not lie where its input's do, so no truth can be matched. Pass {advice}."
        )


def _covered(rows: Rows) -> Any:
    return rows.scatter(np.ones(len(rows), bool), False)


def _inputs_unchanged(trial: StageTrial) -> None:
    examples = trial.examples
    fit_and_call(trial.plugin, examples)
    require(
        identical(examples, trial.examples),
        "It changed its input, which other steps share. Work on a copy: `a = a * 2`, not `a *= 2`.",
    )
    stage, inputs, _ = unpacked(trial)
    with failing_with("A run gives it read-only arrays. Work on a copy, even to undo the change."):
        on_scan(stage, {name: read_only(value) for name, value in inputs.items()})


def _same_twice(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    if not identical(on_scan(stage, inputs), output):  # The later checks all compare two calls.
        raise UnusableError(
            "A second call gave another result. Keep no state between calls, draw from "
            "np.random.default_rng(self.seed), and switch a network's dropout off with eval()."
        )
    if stage.learns:
        require(
            identical(fit_and_call(trial.plugin, trial.examples)[1], output),
            "A second fit gave another result. Start each fit afresh, and seed all that it draws "
            "from: np.random.default_rng(self.seed), or torch.manual_seed(self.seed).",
        )
        with suppress(Exception):  # It need not make sense of these.
            trial.plugin.fit(_with_other_values(trial.examples))
        require(
            identical(on_scan(stage, inputs), output),
            "A later fit changed what an earlier one had learned, so folds would leak. Keep "
            "nothing on the class or in a shared default, and return attrs.evolve(self, ...).",
        )


def _with_other_values(examples: Sequence[Example]) -> list[Example]:
    def shifted(value: Any) -> Any:
        is_measured = isinstance(value, Features | Estimates | Image | ChannelData)
        return attrs.evolve(value, values=value.values[::-1] * 2 + 1) if is_measured else value

    return [
        attrs.evolve(each, inputs={name: shifted(value) for name, value in each.inputs.items()})
        for each in examples
    ]


def _fitted_state_saved(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    advice = "Keep all that it learns in annotated fields: `mean: Array | None = pacore.fitted()`."
    before = plain(trial.plugin)
    changed = [name for name, value in plain(stage).items() if value != before[name]]
    require(not changed, f"fit changed the parameter {' and '.join(changed)}. {advice}")
    for field in fitted_fields(type(stage)):
        with (
            failing_with("For a network, keep a dict of NumPy arrays, and build it from that."),
            located(f"The field {field.name}"),
        ):
            encode(getattr(stage, field.name), {})
    with failing_with(advice):
        again = on_scan(common.reloaded(stage), inputs)
    require(identical(again, output), f"Saved and loaded, it gives another result. {advice}")


def _answered(output: Any) -> Any:
    """For each row, whether it has an answer."""
    return output.values > 0 if isinstance(output, Labels) else np.isfinite(output.values).all(1)


def _empty_mask(trial: StageTrial) -> None:
    stage, inputs, _ = unpacked(trial)
    masks = {
        name: attrs.evolve(value, values=np.zeros_like(value.values))
        for name, value in inputs.items()
        if isinstance(value, Mask)
    }
    tables = {k: on_rows(v, np.arange(0)) for k, v in inputs.items() if isinstance(v, TABLES)}
    advice = "A scan may hold nothing: allow for an empty mask and for a table with no rows."
    with failing_with(advice):
        output = on_scan(stage, inputs | masks | tables)
    if isinstance(output, TABLES) and (masks or tables):
        require(not _answered(output).any(), f"It made up an answer from no pixels. {advice}")


def _blank_rows(trial: StageTrial) -> None:
    stage, inputs, output = unpacked(trial)
    name, table = next(iter(inputs.items()))
    if isinstance(table, Labels):
        return
    if not isinstance(output, TABLES) or len(output.rows) != len(table.rows):
        return
    blank = np.arange(len(table.values)) % 7 == 0
    values = np.where(blank[:, None], np.nan, table.values)
    advice = "Work on the rows where features.usable(), and leave the rest 0 or NaN."
    with failing_with(advice):
        answered = _answered(on_scan(stage, inputs | {name: attrs.evolve(table, values=values)}))
    require(not answered[blank].any(), f"It answered for a row of NaN. {advice}")
    require(
        answered[~blank].sum() >= 0.9 * _answered(output)[~blank].sum(),
        f"A row of NaN spoils other rows. {advice}",
    )


def _classes_from_one(trial: StageTrial) -> None:
    """Labels that count from 0 are valid, so only the scores or the truth can give them away."""
    labels, truth = trial.outcome[1], trial.examples[0].truth
    if not isinstance(labels, Labels) or labels.values.max(initial=0) == len(labels.classes):
        return
    meant: list[Array] = []
    if labels.scores is not None and np.isfinite(labels.scores).any():
        meant.append(np.nan_to_num(labels.scores, nan=-np.inf).argmax(axis=1) + 1)
    elif trial.plugin.learns and isinstance(truth, Labels) and len(truth.rows) == len(labels.rows):
        # Against a truth of one class, a wrong answer would look the same.
        meant += [truth.renumbered(labels.classes).values] * bool(np.ptp(truth.values))
    matches = [(np.mean(m == labels.values + 1), np.mean(m == labels.values)) for m in meant]
    require(
        not labels.values.any() or all(moved < max(0.6, 2 * given) for moved, given in matches),
        "Its labels count the classes from 0, so the first class is lost and each other gets its "
        "neighbour's name. Return the index plus 1: 0 means no answer.",
    )


def _shared_companions(trial: StageTrial) -> None:
    stage, inputs, _ = unpacked(trial)
    others = list(inputs.items())[1:]
    shared = inputs | {name: each.frame(0) for name, each in others if isinstance(each, Image)}
    advice = "One companion may serve all of the frames. Let it broadcast, or raise InputError."
    with failing_with(advice), common.may_refuse():
        _require_fit(stage, shared, on_scan(stage, shared))


def _figures(trial: StageTrial) -> None:
    from matplotlib.figure import Figure

    stage, inputs, output = unpacked(trial)
    draw = getattr(surveyed(stage, inputs), "figures")  # noqa: B009
    wanted = inputs.keys() & inspect.signature(draw).parameters
    advice = "figures(self, output) must yield figures, such as pacore.plots.figure makes."
    with failing_with(advice):
        for figure in draw(output.frame(0), **in_frames({k: inputs[k] for k in wanted}, 0)):
            require(isinstance(figure, Figure), advice)
            figure.draw_without_rendering()
