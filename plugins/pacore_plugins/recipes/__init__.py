"""The built-in pipelines and benchmarks: every TOML file in this folder."""

from pathlib import Path

from pacore import hookimpl


@hookimpl
def pacore_recipes() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.toml"))
