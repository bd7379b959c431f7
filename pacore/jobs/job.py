"""What runs, benchmarks and watches share: their start, and the publishing of their results."""

import json
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import attrs

from pacore.base.errors import InputError, located, writing
from pacore.base.notes import note
from pacore.base.parameters import build
from pacore.base.state import read_archive
from pacore.data.case import Case
from pacore.engine.cache import Cache
from pacore.engine.workers import Options, Workers
from pacore.evaluation.result import MethodResult, Result
from pacore.jobs.arrivals import require_scans_remain
from pacore.output import csv_files, growing, records
from pacore.output.folder import PRIVATE, ResultFolder
from pacore.pipeline import documents
from pacore.pipeline.documents import Document, Method
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.settings import ReportSettings
from pacore.pipeline.spec import Pipeline
from pacore.plugin import hooks, registry, sources
from pacore.reading.memory import gathered

_ALWAYS_WRITTEN = ("report.html", "cases.csv", "metrics.csv", "run.json")
MODEL = "model.npz"


def read_options(keywords: Mapping[str, Any]) -> Options:
    """The options of a call, with their plugin files run."""
    options = build(Options, keywords)
    # Those of earlier calls still serve, and may have been edited since.
    for path in dict.fromkeys([*filter(Path.exists, registry.plugin_files()), *options.plugins]):
        registry.add_plugin_file(path)
    sources.look_again()
    return options


def read_document(
    name: Method, inputs: Sequence[Any], changes: Mapping[str, Any] | None
) -> tuple[Path, Document]:
    """A recipe or a TOML file, with the caller's inputs and changes."""
    path, document = documents.obtain(name)
    if inputs:
        document = documents.with_data(document, {"files": gathered(inputs)})
    with located(where(name, path)):
        return path, documents.with_changes(document, changes or {})


def where(name: Method, path: Path) -> str:
    """What a message calls the document: a recipe goes by its name."""
    return f"recipe {name}" if str(name) == path.stem else str(path)


def files_read(inputs: Inputs, pipelines: Iterable[Pipeline], cases: Iterable[Case]) -> list[Path]:
    """Every file that a run is told to read. The further files of its scans are found later."""
    named: list[object] = [inputs.method, inputs.manifest, inputs.table, *inputs.files]
    for pipeline in pipelines:
        named += pipeline.data.files.values()
        named += (path for step in pipeline.steps for path in step.files)
    for case in cases:
        named += (case.data, case.truth, *case.companions.values())
    return [each for each in named if isinstance(each, Path)]


def _keep_trained_model(result: Result) -> None:
    """One of another pipeline or of other scans is about to be replaced, and may be dear."""
    out, scans = result.out, list(result.methods[0].pipeline.learned_from)
    with suppress(Exception):  # There is none, or it is not a model.
        header, _ = read_archive(out / MODEL)
        name, earlier = Path(header["name"]).name, header["learned_from"]["tuple"]
        if earlier and (name, earlier) != (result.name, scans):
            kept = shutil.copyfile(out / MODEL, out / PRIVATE / f"{name}.npz")
            note(f"The model that {out} held is kept as {kept}.")


def _advise(result: Result) -> None:
    """Tell of files that the run could have written, of idle steps, and of better recipes."""
    (method,) = result.methods
    for step in method.pipeline.steps if result.report.files is None else ():
        if names := list(step.stage.offers_files):
            note(
                f"The step {step.name!r} can write further files. For them, add files = "
                f"{json.dumps(names)} to [report]; files = [] does without."
            )
    for case in method.cases[:1]:
        with suppress(InputError):  # The case has failed, and says so itself.
            plan = result.outputs(method, case).plan
            for name in plan.idle:
                note(
                    f"The step {name!r} did not run, since no later step takes its output. Name it "
                    "in the `inputs` of one, or give it save = true."
                )
            if result.report.recommend:
                for text in documents.recommendations(plan.scan.header):
                    note(text)


@attrs.frozen
class Job:
    name: str
    folder: ResultFolder
    workers: Workers
    _notes: list[str]
    _start_s: float = attrs.field(factory=time.perf_counter)

    @classmethod
    @contextmanager
    def start(
        cls,
        name: str,
        out: Path,
        options: Options,
        notes: list[str],
        reads: Iterable[Path],
        writes: Iterable[str] = (),
        memory_bytes: int = 50_000_000,
    ) -> Iterator[Self]:
        """`notes` collects the run's notes. A clash of what it `writes` is found at once."""
        with (
            Workers.start(options, out, memory_bytes) as workers,
            ResultFolder.open(out) as folder,
        ):
            folder.protect(reads)
            names = {*_ALWAYS_WRITTEN, *writes}
            with folder.locked():
                if growing.LOG not in names:
                    require_scans_remain(out)
                if folder.is_input(MODEL):  # It stays, and is the model of the new results too.
                    names.discard(MODEL)
                folder.require_room(sorted(names))
            hooks.call("pacore_run_start", name=name)
            yield cls(name, folder, workers, notes)

    @property
    def cache(self) -> Cache:
        """The cache of this process."""
        return self.workers.session.cache()

    def result(
        self, methods: Sequence[MethodResult], groups: Mapping[str, str], report: ReportSettings
    ) -> Result:
        """The result of a plain run on measured data."""
        if report.sections is None:  # A benchmark then takes those of its methods' pipelines.
            asked = (name for each in methods for name in each.pipeline.report.sections or ())
            report = attrs.evolve(report, sections=tuple(dict.fromkeys(asked)))
        return Result(
            name=self.name,
            out=self.folder.out,
            methods=methods,
            groups=groups,
            report=report,
            notes=self._notes,
            cache=attrs.evolve(self.cache, announces=False),
        )

    def stage_model(self, result: Result) -> None:
        if self.folder.is_input(MODEL):
            return
        _keep_trained_model(result)
        if not result.is_benchmark:
            with writing(self.folder.out):
                result.model.save(self.folder.staging / MODEL)

    def publish(self, result: Result, inputs: Inputs, keeps: Collection[str] = ()) -> Result:
        """Write the tables, the report and the record, and move everything into place.

        A watch `keeps` the files that it has published on the way.
        """
        from pacore.output.page import write_report

        staging = self.folder.staging
        self.folder.protect(self.workers.hashes)
        marked = any(case.columns.get("simulated") == "yes" for case in result.methods[0].cases)
        result = attrs.evolve(result, simulated=inputs.simulated or marked)
        hooks.call("pacore_progress", phase="Report", done=0, total=1)
        if not result.is_benchmark:
            _advise(result)
        with writing(self.folder.out):
            csv_files.write_tables(result, staging)
            if growing.LOG in keeps:
                growing.write_logged_rows(self.folder)
            self.stage_model(result)
            ours = (name for name in keeps if Path(name).parent.name in ("", "cases"))
            with self.folder.further_files([*_ALWAYS_WRITTEN, MODEL, *ours]) as further:
                hooks.call("pacore_write_files", result.report.files, result=result, folder=further)
            write_report(result, staging / "report.html")
            seconds = time.perf_counter() - self._start_s
            records.write_record(result, staging, self.workers, inputs, seconds)
        self.folder.publish(keeps)
        result = result.as_published()
        hooks.call("pacore_progress", phase="Report", done=1, total=1)
        hooks.call("pacore_run_end", result=result)
        return result
