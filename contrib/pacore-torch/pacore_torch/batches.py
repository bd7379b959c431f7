"""Random batches to train on, and the losses."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pacore import Array


def _uniform(limit: float, *shape: int) -> Tensor:
    return limit * (2 * torch.rand(shape) - 1)


def _pick(count: int) -> int:
    return int(torch.randint(count, ()))


def varied(pairs: Sequence[Array], count: int) -> tuple[Tensor, Tensor]:
    """Images and their masks, as another sweep of the probe might have shown them.

    A pair is `[band, z, x]` with the mask as its last band. None is turned over: depth matters.
    """
    chosen = torch.stack([torch.tensor(pairs[_pick(len(pairs))]) for _ in range(count)])
    warps = torch.eye(2, 3) * _uniform(0.25, count, 1, 1).exp() + _uniform(0.12, count, 2, 3)
    warps[:, 0] *= _uniform(1, count, 1).sign()
    grid = functional.affine_grid(warps, list(chosen.shape), align_corners=False)
    moved = functional.grid_sample(chosen, grid, padding_mode="reflection", align_corners=False)
    gain, offset = _uniform(0.3, 2, count, 1, 1, 1)
    return moved[:, :-1] * gain.exp() + offset, moved[:, -1:]


def patches(pairs: Sequence[Array], count: int, size: int) -> tuple[Tensor, Tensor]:
    """Squares from pairs `[2, z, x]`, half of them mirrored, and what each lacks of its target."""
    cut = []
    for _ in range(count):
        pair = pairs[_pick(len(pairs))]
        z, x = (_pick(length - size + 1) for length in pair.shape[1:])
        patch = torch.tensor(pair[:, z : z + size, x : x + size])
        cut.append(patch.flip(2) if _pick(2) else patch)
    images, wanted = torch.stack(cut).split(1, dim=1)
    return images, wanted - images


def outline_loss(log_odds: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy plus a soft Dice loss, by which a small lesion counts as much as a large."""
    shares, axes = log_odds.sigmoid(), (1, 2, 3)
    dice = (2 * (shares * masks).sum(axes) + 1) / ((shares + masks).sum(axes) + 1)
    return functional.binary_cross_entropy_with_logits(log_odds, masks) + 1 - dice.mean()


def squared_error(found: Tensor, wanted: Tensor) -> Tensor:
    return functional.mse_loss(found, wanted)
