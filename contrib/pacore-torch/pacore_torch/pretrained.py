"""Loads a pretrained network with Hugging Face's transformers, and runs it."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import safetensors.torch
import torch
import transformers

import pacore
from pacore import Array, InputError
from pacore_torch.runtime import on_our_threads


class Pretrained(NamedTuple):
    network: Any
    #: `[colour, 1, 1]`: of the pictures that it was trained on.
    means: Array
    deviations: Array
    #: The weights that its file lacks, which are left random.
    missing: list[str]

    def encode(self, picture: Array, pooling: str) -> Array:
        """`[feature]` for a `[band, z, x]` from 0 to 1."""
        if missing := [k for k in self.missing if pooling == "own" or not k.startswith("pooler")]:
            raise InputError(
                f"the network's weights lack {min(missing)}. If only its pooler is missing, set "
                'pooling = "mean". Otherwise choose another model.'
            )
        pixels = torch.tensor((picture[None] - self.means) / self.deviations)
        try:
            with on_our_threads(), torch.no_grad():
                output = self.network.to(pacore.device())(pixel_values=pixels.to(pacore.device()))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the network does not take a square of {picture.shape[-1]} pixels alone "
                f"({_cause(error)}). Set its `size`, or choose a model that encodes images."
            ) from error
        if pooling == "mean":
            # A transformer gives `[place, feature]`, a convolutional network `[feature, z, x]`.
            places = output.last_hidden_state[0]
            features = places.mean(0) if places.ndim == 2 else places.mean((1, 2))
        elif (features := output.get("pooler_output")) is None:
            raise InputError('the network has no summary of its own. Set pooling = "mean".')
        values: Array = features.flatten().cpu().numpy()
        return values


@lru_cache(maxsize=2)
def load(source: Path | str, version: str) -> Pretrained:
    """From a folder with this fingerprint, or from the hub's model at this revision.

    transformers is handed the contents and not the files. Left to itself it follows the
    configuration, which can name a pickle to open, or a kernel to download and run.
    """

    def file(name: str) -> Path:
        if isinstance(source, Path):
            return source / name
        return Path(huggingface_hub.hf_hub_download(source, name, revision=version))

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        settings = json.loads(file("config.json").read_bytes())
        if "model_type" not in settings or "quantization_config" in settings:
            raise InputError(f"{source} is not a plain model of transformers. Choose another.")
        config = transformers.CONFIG_MAPPING[settings["model_type"]].from_dict(settings)
        colours = json.loads(file("preprocessor_config.json").read_bytes())
        means, deviations = (
            np.array(colours[key], np.float32).reshape(-1, 1, 1)
            for key in ("image_mean", "image_std")
        )
        network, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None,
            config=config,
            state_dict=safetensors.torch.load_file(file("model.safetensors")),
            attn_implementation=None,
            experts_implementation=None,
            dtype=torch.float32,
            output_loading_info=True,
        )
    except InputError:
        raise
    except Exception as error:  # Its readers and its client each have errors of their own.
        raise OSError(f"the network {source} could not be loaded ({_cause(error)}).") from error
    return Pretrained(network.eval(), means, deviations, list(report["missing_keys"]))


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
