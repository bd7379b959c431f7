"""The recipes of this package."""

from pathlib import Path

import pacore


@pacore.hookimpl
def pacore_recipes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
