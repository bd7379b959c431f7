"""The tables and run.json that every run leaves."""

import json
import math
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs

from pacore.base.compute import thread_count
from pacore.base.state import plain
from pacore.engine.model import stated
from pacore.engine.workers import Workers
from pacore.evaluation.resampling import SEED
from pacore.evaluation.result import Comparison, MethodResult, Result
from pacore.evaluation.scores import Score
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.spec import Pipeline
from pacore.plugin import registry
from pacore.reading.table import write_table

FORMAT_VERSION = 1
_SCORE_COLUMNS = list(attrs.fields_dict(Score))


def write_tables(result: Result, folder: Path) -> None:
    methods = result.methods
    rows = {id(m.cases): {case.id: case.row for case in m.cases} for m in methods}
    found = {column: None for by_id in rows.values() for row in by_id.values() for column in row}
    columns = [name for name in found if name != "id"]
    own = ("method", "setting", "predicted")
    write_table(
        folder / "cases.csv",
        [
            "method",
            "setting",
            "id",
            *(f"manifest_{c}" if c in own else c for c in columns),
            "predicted",
        ],
        (
            [
                m.method,
                m.setting,
                name,
                *(row.get(c, "") for c in columns),
                m.predicted.get(name, ""),
            ]
            for m in methods
            for name, row in rows[id(m.cases)].items()
            if name in m.predicted or name in m.failures
        ),
    )
    write_table(
        folder / "metrics.csv",
        ["method", "setting", *_SCORE_COLUMNS],
        ([m.method, m.setting, *attrs.astuple(score)] for m in methods for score in _scores(m)),
    )
    if result.comparisons:
        header = list(attrs.fields_dict(Comparison))
        write_table(folder / "comparisons.csv", header, map(attrs.astuple, result.comparisons))
    if result.followups:
        write_table(
            folder / "followup.csv",
            ["method", "rank", "settings", "condition", *_SCORE_COLUMNS],
            (
                [
                    each.method,
                    each.rank,
                    " | ".join(each.choices),
                    each.condition,
                    *attrs.astuple(s),
                ]
                for each in result.followups
                for s in each.scores
            ),
        )


def _scores(method: MethodResult) -> list[Score]:
    """A method without scores still has a row, with its reason in place of a level."""
    if method.failure is None:
        return method.scores
    status = "failed" if method.applies else "not applicable"
    nothing: dict[str, Any] = dict.fromkeys(("value", "low", "high"), math.nan)
    return [Score(split="test", metric=status, level=method.failure.message, n=0, **nothing)]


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
        "seeds": {"sampling and resampling": SEED},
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
