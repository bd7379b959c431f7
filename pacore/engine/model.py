"""A fitted pipeline: saved, loaded, and called on data in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from pacore.base import state
from pacore.base.arguments import check_methods, checked, require
from pacore.base.checks import Array, optional_floats
from pacore.base.errors import InputError, explain, located, suggest
from pacore.base.notes import note
from pacore.base.parameters import annotations, build, convert
from pacore.data.case import Case
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.regions import Regions
from pacore.data.rows import Features, Labels
from pacore.data.scan import Metadata
from pacore.data.shown import Shown, listed, span
from pacore.engine.cache import Cache
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.pipeline import documents
from pacore.pipeline.settings import KEPT_TABLES
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step
from pacore.plugin import hooks, registry
from pacore.plugin.familiar import Familiar
from pacore.plugin.stages import STAGE_KINDS
from pacore.reading.blocks import Block
from pacore.reading.memory import as_companion
from pacore.reading.settings import DataSettings, TableColumns

FORMAT_VERSION = 3
#: What each version added to the header, with the value that stands for it in older models.
_ADDED: dict[int, dict[str, Any]] = {
    2: {"versions": {}, "learned_parts": None},
    3: {"learned_groups": {"tuple": []}, "columns": {"dict": []}},
}
#: What was chosen for the experiment, rather than read off one kind of file.
_CHOICES = ("sound_speed_m_s", "select_nm", "range_nm")
_MARKS, _SCANS = Mask | Labels | Regions | Image, ChannelData | Image | Features


@attrs.frozen(eq=False)
class Model(Shown):
    """Call it on a scan to get each step's output by name."""

    pipeline: Pipeline

    def _facts(self) -> dict[str, str | None]:
        pipeline = self.pipeline
        return {
            "Name": listed([pipeline.name]),
            "Steps": f"steps {listed(step.name for step in pipeline.steps)}",
            "Wavelengths": span("", pipeline.wavelengths_nm, "nm"),
        }

    def __call__(self, data: ChannelData | Image | Features, **companions: Any) -> dict[str, Any]:
        """Companions, as data or paths, go by the inputs that they feed. Nothing is written."""
        files, known = {}, self.pipeline.companions
        for name, value in companions.items():
            if name not in known:
                raise InputError(f"unknown companion {name!r}. {suggest(name, known)}")
            is_marks = bool({Mask, Labels} & {*known[name]})
            require(name, value, (_MARKS if is_marks else _SCANS) | Path)
            files[name] = as_companion(value)
        case = Case(id="data", data=data, companions=files)
        plan = Plan.make(self.pipeline, case, Cache(), whole=True)
        outputs = Outputs(plan, Block())
        for text in outputs.history(*plan.steps).remarks():
            note(text)
        return {name: outputs[name] for name in plan.steps}

    def save(self, path: str | Path) -> None:
        """Write arrays and JSON; never a pickle."""
        pipeline = self.pipeline
        arrays: dict[str, Array] = {}
        steps, versions = [], {}
        for step in pipeline.steps:
            entry = registry.find(step.use)
            versions[entry.qualified_name] = entry.version
            fields = attrs.asdict(step, recurse=False) | {"use": entry.qualified_name}
            with located(f"step {step.name!r}"):
                steps.append({key: state.encode(value, arrays) for key, value in fields.items()})
        data = pipeline.data
        tables = {
            "data": data.defaults.under(data.given).stated(),
            "companions": {name: keys.stated() for name, keys in data.companions.items()},
            "wavelengths_nm": pipeline.wavelengths_nm,
            "columns": stated(data.columns),
            "overriding": data.overriding,
            "learned_from": pipeline.learned_from,
            "learned_parts": pipeline.learned_parts,
            "learned_groups": pipeline.learned_groups,
            **{name: stated(getattr(pipeline, name)) for name in KEPT_TABLES},
        }
        header = {"format": "pacore model", "version": FORMAT_VERSION, "name": pipeline.name}
        header |= {"steps": steps, "versions": versions} | {
            key: state.encode(tables[key], arrays) for key in tables
        }
        with Path(path).open("wb") as file:
            state.write_archive(file, header, arrays)


check_methods(Model, "__call__", "save")


def stated(settings: Any) -> dict[str, Any]:
    """The keys of a table of settings that have a value."""
    return attrs.asdict(settings, recurse=False, filter=lambda _, value: value is not None)


@checked
def load(
    path: documents.Method,
    *,
    set: Mapping[str, Any] | None = None,
    plugins: Sequence[Path | str] = (),
) -> Model:
    """The model that a run saved, or a recipe, TOML file or dict that has nothing to learn.

    `set` and `plugins` are as in `run`. Opening a model runs no code from the file.
    """
    for file in plugins:
        registry.add_plugin_file(Path(file))
    if isinstance(path, Mapping) or Path(path).suffix.lower() == ".toml" or _is_name(Path(path)):
        return _untrained(path, set or {})
    if set:
        raise InputError(f"{path}: a saved model takes no `set` here. Use pacore.apply for that.")
    return _saved(path)


def _is_name(path: Path) -> bool:
    return not (path.suffix or path.is_file())


def _untrained(name: documents.Method, changes: Mapping[str, Any]) -> Model:
    path, document = documents.obtain(name)
    with located(path if isinstance(name, Mapping) else name):
        pipeline = Pipeline.parse(path.stem, documents.with_changes(document, changes))
        if pipeline.learns:
            raise InputError(
                "must learn from labelled cases first. Train it with pacore.fit, or load the "
                "model.npz of a run."
            )
    return Model(pipeline)


def _saved(path: str | Path) -> Model:
    with located(path):
        try:
            header, arrays = state.read_archive(Path(path))
            if header["format"] != "pacore model":
                raise ValueError(header["format"])
            if header["version"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"has format version {header['version']}, and this pacore reads up to "
                    f"{FORMAT_VERSION}. Upgrade pacore."
                )
            for version in range(header["version"] + 1, FORMAT_VERSION + 1):
                header |= _ADDED[version]
            return Model(_pipeline(header, arrays))
        except InputError:
            raise
        except FileNotFoundError:
            raise InputError("there is no such file. Give the model.npz of a run.") from None
        except Exception as error:
            raise InputError(
                f"is not a whole pacore model ({explain(error)}). Give the model.npz of a run."
            ) from error


def _pipeline(header: dict[str, Any], arrays: dict[str, Array]) -> Pipeline:
    def table(name: str) -> Any:
        return state.decode(header[name], arrays)

    keys = build(Metadata, table("data"))
    choices = Metadata(**{key: getattr(keys, key) for key in (*_CHOICES, *table("overriding"))})
    companions = {name: build(Metadata, each) for name, each in table("companions").items()}
    tables = {name: table(name) for name in KEPT_TABLES}
    tables["report"] |= _extras(header, tables["report"])
    settings: dict[str, Any] = {name: build(cls, tables[name]) for name, cls in KEPT_TABLES.items()}
    return Pipeline(
        name=header["name"],
        steps=tuple(_step(fields, arrays, header["versions"]) for fields in header["steps"]),
        data=DataSettings(
            given=choices,
            defaults=keys,
            overriding=table("overriding"),
            companions=companions,
            columns=build(TableColumns, table("columns")),
        ),
        wavelengths_nm=optional_floats(
            convert("wavelengths_nm", table("wavelengths_nm"), tuple[float, ...] | None)
        ),
        learned_from=table("learned_from"),
        learned_parts=table("learned_parts"),
        learned_groups=table("learned_groups"),
        **settings,
    )


def _extras(header: dict[str, Any], report: dict[str, Any]) -> dict[str, Any]:
    """The further sections and files that a model asks for, as far as they are installed."""
    if header["version"] < 3 and (recipe := documents.recipes().get(header["name"])):
        report = documents.load(recipe).get("report", {})  # Older models do not hold these keys.
    found = {}
    for key in report.keys() & hooks.OFFERS:
        found[key] = [str(name) for name in report[key] if name in hooks.offered(key)]
        if absent := sorted({*report[key]} - {*found[key]}):
            note(f"No installed plugin offers the model's report {key} {', '.join(absent)}.")
    return found


def _step(fields: dict[str, Any], arrays: dict[str, Array], versions: dict[str, str]) -> Step:
    use = fields["use"]
    if use not in (entry.qualified_name for entry in registry.entries()):
        use = use.rpartition(":")[2]  # It may have moved from a file into a package.
    with located(f"needs the plugin {fields['use']}; install it, or give its file with --plugin"):
        entry = registry.find(use, *STAGE_KINDS)
        cls = entry.load()
    now = entry.qualified_name, entry.version
    then = fields["use"], versions.get(fields["use"], entry.version)
    if now != then and not now[0] == then[0] == f"pacore:{entry.name}":
        note(
            f"The model was made with the plugin {' '.join(then)}, and now runs "
            f"{' '.join(now)}. If their code differs, train it again."
        )
    stage = {"class": cls.__name__, "fields": fields["stage"]["fields"]}
    changed = fields | {"use": use, "stage": stage}
    step = {key: state.decode(value, arrays, cls, Familiar) for key, value in changed.items()}
    kinds = annotations(Step) | {"stage": Any}
    return Step(**{key: convert(key, value, kinds[key]) for key, value in step.items()}).changed({})
