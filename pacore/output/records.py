"""The run.json that every run leaves."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pacore.base.compute import thread_count
from pacore.base.parameters import stated
from pacore.base.state import plain
from pacore.engine.workers import Workers
from pacore.evaluation.resampling import SEED
from pacore.evaluation.result import Result
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.spec import Pipeline
from pacore.plugin import registry

FORMAT_VERSION = 1


def environment() -> dict[str, Any]:
    libraries = {name: version(name) for name in ("pacore", "numpy", "scipy", "numba")}
    machine = f"{platform.system()} {platform.machine()}"
    return libraries | {
        "python": platform.python_version(),
        "machine": machine,
        "cores": thread_count(),
    }


def write_record(
    result: Result, folder: Path, workers: Workers, inputs: Inputs, seconds: float
) -> None:
    pipelines = {method.method: method.pipeline for method in reversed(result.methods)}
    used = {step.use for pipeline in pipelines.values() for step in pipeline.steps}
    used |= {name for pipeline in pipelines.values() for name in _metric_plugins(pipeline)}
    entries = [registry.find(name) for name in sorted(used)]
    record = {
        "format_version": FORMAT_VERSION,
        "name": result.name,
        "simulated": result.simulated,
        "environment": environment() | {"device": workers.session.device},
        "data": stated(inputs),
        "inputs": {
            str(path): f"sha256:{digest}" for path, digest in sorted(workers.hashes.items())
        },
        "plugins": {entry.name: f"{entry.distribution} {entry.version}" for entry in entries},
        "seeds": {
            "sampling and resampling": SEED,
            "folds": result.methods[0].pipeline.evaluate.seed,
        },
        "pipelines": {name: _resolved(pipelines[name]) for name in reversed(pipelines)},
        "methods": [
            {
                "method": method.method,
                "setting": method.settings or method.choices,
                "seconds_per_frame": method.seconds,
                "error": method.failure and method.failure.message,
                "failed_cases": {name: each.message for name, each in method.failures.items()},
            }
            for method in result.methods
        ],
        "groups": result.groups,
        "folds": [[case.id for case in fold.test] for fold, _ in result.methods[0].folds],
        "notes": result.notes,
        "reused": workers.reused,
        "seconds": round(seconds, 3),
    }
    text = json.dumps(plain(record), indent=2, ensure_ascii=False)
    (folder / "run.json").write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _metric_plugins(pipeline: Pipeline) -> list[str]:
    return [each if isinstance(each, str) else each["use"] for each in pipeline.evaluate.metrics]


def _resolved(pipeline: Pipeline) -> dict[str, Any]:
    data = pipeline.data
    own = ("name", "use", "inputs", "save", "when")
    return {
        "data": data.defaults.under(data.given).stated()
        | {name: keys.stated() for name, keys in data.companions.items()},
        **{name: stated(getattr(pipeline, name)) for name in ("grid", "train", "evaluate")},
        "step": [{key: getattr(s, key) for key in own} | s.parameters for s in pipeline.steps],
    }
