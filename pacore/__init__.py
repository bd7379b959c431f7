"""Tell what tissue is from photoacoustic, ultrasound and hyperspectral scans."""

import sys
from typing import Any

import lazy_loader

# The exports are listed in __init__.pyi and imported on first use, so that --help is quick.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    found = _load(name)
    from pacore.base.arguments import explaining

    public = globals()[name] = explaining(found)
    if public is not found:  # pickle finds a function by its home.
        setattr(sys.modules[found.__module__], name, public)
    return public
