"""The forward model of photoacoustic tomography, and what inverts it."""
