"""Channels that recorded nothing."""

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.notes import note
from pacore.data.channels import ChannelData

_GLIMPSED_SAMPLES = 8


def noting_dead_channels(data: ChannelData, name: str) -> ChannelData:
    """A record with no live channel is a lost acquisition, not a dark one: its energy becomes 0."""
    dead = _dead(data.values)
    lost = dead.all(axis=2)
    if count := dead[~lost].any(axis=0).sum():
        note(f"{name}: {count} of {dead.shape[2]} channels hold no signal in some or all records.")
    if data.is_pulse_echo or not lost.any():
        return data
    note(f"{name}: some records hold no signal, so no spectrum is taken of their frames.")
    energy = 1 if data.pulse_energy is None else data.pulse_energy
    return attrs.evolve(data, pulse_energy=np.where(lost, 0, energy))


def _dead(values: Array) -> Array:
    """`[frame, wavelength, element]`. A few samples clear nearly every trace."""
    dead = _never_changes(values[..., :: max(1, values.shape[3] // _GLIMPSED_SAMPLES)])
    for pulse in map(tuple, np.argwhere(dead.any(axis=2))):
        dead[pulse] = _never_changes(values[pulse])
    return dead


def _never_changes(traces: Array) -> Array:
    return np.asarray(~(np.fmax.reduce(traces, axis=-1) > np.fmin.reduce(traces, axis=-1)))
