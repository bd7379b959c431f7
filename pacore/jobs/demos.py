"""Runs a recipe on the simulated data that its `[demo]` table describes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pacore.base.arguments import checked
from pacore.base.errors import InputError
from pacore.engine.disk import Disk
from pacore.evaluation.result import Result
from pacore.jobs.bench import bench
from pacore.jobs.job import read_options
from pacore.jobs.running import run
from pacore.pipeline import documents

#: A demo is looked at once, so its work is not worth more of the disk.
_CACHE_LEFT_BYTES = 10_000_000


@checked
def demo(
    name: str | Path | None = None,
    *,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Simulate, analyse and write the report. The keywords are those of `run`.

    `[demo]` holds changes, as `set` does; the recipe with `default = true` there needs no name.
    """
    how = read_options(options)
    if name is None:
        tables = {
            each: documents.load(path).get("demo", {}) for each, path in documents.recipes().items()
        }
        name = next((each for each, table in tables.items() if table.get("default")), None)
        if name is None:
            raise InputError(f"Name a recipe: {', '.join(tables)}.")
    document = documents.load(documents.find(name))
    if "demo" not in document and "use" not in document.get("data", {}):
        raise InputError(f"{name}: has no [demo] table. Give it scans with `pacore run`.")
    changes = {key: value for key, value in document.get("demo", {}).items() if key != "default"}
    changes = documents.flattened(changes) | documents.flattened(set or {})
    job, cache = bench if "method" in document else run, Path(out, "cache", "demo")
    try:
        return job(name, out=out, set=changes, **options | {"cache": how.cache or cache})
    finally:
        Disk(cache, _CACHE_LEFT_BYTES).trim()
