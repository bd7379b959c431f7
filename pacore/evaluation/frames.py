"""Scores an image or a mask frame by frame, against the type of truth that each metric declares."""

import numpy as np

from pacore.base.errors import InputError, located
from pacore.data.case import MASK
from pacore.data.image import Image, Mask
from pacore.data.tables import Labels
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.engine.truths import truth_as
from pacore.pipeline.wiring import file_slot, signature


def score_frames(outputs: Outputs, output: Image | Mask) -> list[list[float]]:
    """`[frame, metric]`, or no rows where the case has no truth for any metric.

    A frame with nothing to find, in which a mask finds nothing, has no overlap and is left out.
    """
    plan, metrics = outputs.plan, outputs.plan.pipeline.evaluate.scorers
    truths = {}
    for name, metric in metrics.items():
        _, kinds = signature(type(metric)).inputs.values()
        # The label of a whole case marks no pixel.
        usable = (kind for kind in kinds if kind is not Labels or plan.case.truth is not None)
        if truth := next(filter(None, (truth_as(k, outputs, plan.scored) for k in usable)), None):
            truths[name] = truth
        if isinstance(truth, Image):
            with located(plan.scan.name):
                _require_same_pixels(truth, output, plan.scored)
    frames = np.arange(len(output.values) if truths else 0)
    if truths and isinstance(output, Mask) and (true := truth_as(Mask, outputs, plan.scored)):
        _require_unseen_truth(plan)
        frames = np.flatnonzero((output.values | true.values).any(axis=(1, 2)))
    return [
        [
            metric(output.frame(frame), truths[name].frame(frame)) if name in truths else np.nan
            for name, metric in metrics.items()
        ]
        for frame in frames.tolist()
    ]


def _require_unseen_truth(plan: Plan) -> None:
    is_given = file_slot(MASK) in plan.wiring.needed_for(plan.scored)
    if is_given and plan.opened.keys[MASK] == plan.opened.keys["truth"]:
        raise InputError(
            f"its mask is the same as its truth, so the step {plan.scored!r} is shown the outline "
            "that it is to find. Remove the mask column to score a segmentation."
        )


def _require_same_pixels(reference: Image, output: Image | Mask, step: str) -> None:
    ours, theirs = output.grid, reference.grid
    same = reference.values.shape[-2:] == output.values.shape[-2:]
    if same and ours and theirs:
        tolerance_mm = 0.25 * np.nan_to_num(ours.pixel_mm).min() + 1e-6
        offsets_mm = np.r_[ours.x_mm - theirs.x_mm, ours.z_mm - theirs.z_mm]
        same = np.abs(offsets_mm).max() <= tolerance_mm
    if not same:
        raise InputError(
            f"its reference has {_pixels(reference)}, and the step {step!r} {_pixels(output)}. "
            "Give a reference on the same pixels, or set [grid] to match it."
        )
    if len(reference.values) != len(output.values):
        raise InputError(
            f"its reference has other frames than the step {step!r}. Give it one frame for all, "
            "or one for each of the scan's."
        )


def _pixels(image: Image | Mask) -> str:
    text = "{} × {} pixels".format(*image.values.shape[-2:])
    return f"{text} at {image.grid.extent}" if image.grid else text
