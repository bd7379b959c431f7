"""The format of model.npz, and how older versions of it are read."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
from numpy.lib.npyio import NpzFile

from pacore.base import state
from pacore.base.annotations import annotations
from pacore.base.checks import Array, optional_floats
from pacore.base.errors import InputError, explain, located
from pacore.base.notes import note
from pacore.base.parameters import build, convert, stated
from pacore.data.scan import Metadata
from pacore.pipeline import documents
from pacore.pipeline.settings import KEPT_TABLES
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step
from pacore.plugin import hooks, registry
from pacore.plugin.familiar import Familiar
from pacore.plugin.stages import STAGE_KINDS
from pacore.reading.settings import DataSettings, TableColumns

_FORMAT, FORMAT_VERSION = "pacore model", 3
#: What each version added to the header, with the value that stands for it in older models.
_ADDED: dict[int, dict[str, Any]] = {
    2: {"versions": {}, "learned_parts": None},
    3: {"learned_groups": {"tuple": []}, "columns": {"dict": []}},
}
#: What was chosen for the experiment, rather than read off one kind of file.
_CHOICES = ("sound_speed_m_s", "select_nm", "range_nm")


def write(pipeline: Pipeline, path: Path) -> None:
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
    header = {"format": _FORMAT, "version": FORMAT_VERSION, "name": pipeline.name}
    header |= {"steps": steps, "versions": versions} | {
        key: state.encode(tables[key], arrays) for key in tables
    }
    with path.open("wb") as file:
        state.write_archive(file, header, arrays)


def is_model(path: Path) -> bool:
    with suppress(Exception), path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
        return bool(json.loads(archive["header"].item())["format"] == _FORMAT)
    return False


def read(path: Path) -> Pipeline:
    with located(path):
        try:
            header, arrays = state.read_archive(path)
            if header["format"] != _FORMAT:
                raise ValueError(header["format"])
            if header["version"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(
                    f"has format version {header['version']}, and this pacore reads up to "
                    f"{FORMAT_VERSION}. Upgrade pacore."
                )
            for version in range(header["version"] + 1, FORMAT_VERSION + 1):
                header |= _ADDED[version]
            return _pipeline(header, arrays)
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
