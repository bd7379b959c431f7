"""What the wrappers ask of their environment and their data."""

import importlib
from typing import Any

import numpy as np

from pacore import ChannelData, InputError


def peer(module: str) -> Any:
    """A peer's module, imported on first use since each is optional and slow to import."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"it needs {package} ({error}). Run: pip install {package}") from None


def require_photoacoustic_rf(data: ChannelData) -> None:
    if data.is_pulse_echo or np.iscomplexobj(data.values):
        raise InputError("this wrapper takes real photoacoustic channel data. Use `das` for these.")
