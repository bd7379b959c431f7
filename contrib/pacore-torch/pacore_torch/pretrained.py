"""Loads a pretrained network with Hugging Face's transformers, and runs it."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from transformers.image_processing_base import ImageProcessingMixin

import pacore
from pacore import Array, InputError
from pacore_torch.network import repeatable


@lru_cache(maxsize=2)
def load(source: str, version: str, pooling: str, advice: str) -> tuple[Any, Array, Array]:
    """The network, and the mean and deviation of each colour that it was trained with."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Neither a pickle nor the publisher's own code is ever run.
        network, report = transformers.AutoModel.from_pretrained(
            source,
            revision=version,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
        settings, _ = ImageProcessingMixin.get_image_processor_dict(source, revision=version)
        means, deviations = np.float32(settings["image_mean"]), np.float32(settings["image_std"])
    except Exception as error:  # Its readers and its client each have errors of their own.
        cause = str(error).partition("\n")[0]
        raise InputError(f"the network {source} could not be loaded ({cause}). {advice}") from error
    # What the file lacks would be left random.
    missing = [k for k in report["missing_keys"] if pooling == "own" or not k.startswith("pooler")]
    if missing:
        raise InputError(
            f"the weights of {source} lack {min(missing)}. If only its pooler is missing, set "
            f'pooling = "mean". {advice}'
        )
    return network.eval(), np.reshape(means, (-1, 1, 1)), np.reshape(deviations, (-1, 1, 1))


def encode(network: Any, picture: Array, pooling: str) -> Array:
    """`[feature]` for a standardised `[colour, z, x]`."""
    with repeatable(), torch.no_grad():
        pixels = torch.tensor(picture[None], device=pacore.device())
        output = network.to(pacore.device())(pixel_values=pixels)
    if pooling == "own":
        features = output.pooler_output.flatten()
    else:  # A transformer gives `[place, feature]`, a convolutional network `[feature, z, x]`.
        places = output.last_hidden_state[0]
        features = places.mean(0) if places.ndim == 2 else places.mean((1, 2))
    values: Array = features.cpu().numpy()
    return values
