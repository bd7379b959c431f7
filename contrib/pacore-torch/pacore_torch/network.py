"""The network and its training: all that `unet` and `unet-restore` need of PyTorch."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

import pacore
from pacore import Array, InputError
from pacore_torch.runtime import repeatable

#: The image is halved this many times.
LEVELS = 4


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class Network(nn.Module):
    """A U-Net from `[image, band, z, x]` of any size to one band of that size."""

    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        widths = [width * min(2**level, 8) for level in range(LEVELS + 1)]
        pairs = list(pairwise(widths))
        self.first = _block(bands, width)
        self.down = nn.ModuleList(_block(fine, coarse) for fine, coarse in pairs)
        # Unlike interpolation, these have gradients that a GPU computes repeatably.
        self.up = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in pairs)
        self.merge = nn.ModuleList(_block(2 * fine, fine) for fine, _ in pairs)
        self.last = nn.Conv2d(width, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        depth, width = images.shape[2:]
        padded = functional.pad(images, (0, -width % 2**LEVELS, 0, -depth % 2**LEVELS))
        levels = [self.first(padded.contiguous(memory_format=torch.channels_last))]
        for block in self.down:
            levels.append(block(functional.max_pool2d(levels[-1], 2)))
        signal = levels.pop()
        for up, merge in zip(reversed(self.up), reversed(self.merge), strict=True):
            signal = merge(torch.cat([levels.pop(), up(signal)], dim=1))
        return self.last(signal)[..., :depth, :width]


def train(
    network: Network,
    draw: Callable[[], tuple[Tensor, Tensor]],
    loss: Callable[[Tensor, Tensor], Tensor],
    batches: int,
    learning_rate: float,
) -> dict[str, Array]:
    """The weights as plain arrays. The schedule is fixed, so no case is needed to stop early."""
    network = network.to(pacore.device())
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=batches)
    for _ in range(batches):
        images, wanted = (each.to(pacore.device()) for each in draw())
        optimiser.zero_grad()
        loss(network(images), wanted).backward()
        optimiser.step()
        schedule.step()
    state = network.state_dict()
    if not all(each.isfinite().all() for each in state.values()):
        raise InputError("its training diverged. Lower its learning_rate.")
    return {name: each.cpu().numpy() for name, each in state.items()}


def restored(weights: Mapping[str, Array], bands: int, width: int) -> Network:
    """The network with these weights, ready to predict."""
    with torch.device("meta"):  # Nothing is allocated until the shapes are known to fit.
        network = Network(bands, width)
    try:
        network.load_state_dict({k: torch.tensor(v) for k, v in weights.items()}, assign=True)
    except (RuntimeError, TypeError) as error:
        raise InputError("The model's weights do not fit its width. Train it again.") from error
    network.eval()
    return network


def predict(network: Network, image: Array) -> Array:
    """`[z, x]` from `[band, z, x]`."""
    with repeatable(), torch.no_grad():
        found = network.to(pacore.device())(torch.tensor(image[None], device=pacore.device()))
    values: Array = found[0, 0].cpu().numpy()
    return values
