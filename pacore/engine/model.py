"""A fitted pipeline: saved, loaded, and called on data in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from pacore.base.annotations import fitting
from pacore.base.arguments import check_methods, checked
from pacore.base.errors import InputError, located, suggest
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.regions import Regions
from pacore.data.shown import Shown, listed, span
from pacore.data.tables import Features, Labels
from pacore.engine import model_file
from pacore.engine.cache import Cache
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.pipeline import documents
from pacore.pipeline.spec import Pipeline
from pacore.plugin import registry
from pacore.reading.blocks import Block
from pacore.reading.memory import as_companion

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
            fitting(name, value, (_MARKS if is_marks else _SCANS) | Path)
            files[name] = as_companion(value)
        case = Case(id="data", data=data, companions=files)
        plan = Plan.make(self.pipeline, case, Cache(), whole=True)
        outputs = Outputs(plan, Block())
        for text in outputs.history(*plan.steps).remarks():
            note(text)
        return {name: outputs[name] for name in plan.steps}

    def save(self, path: str | Path) -> None:
        """Write arrays and JSON; never a pickle."""
        model_file.write(self.pipeline, Path(path))


check_methods(Model, "__call__", "save")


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
    return Model(model_file.read(Path(path)))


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
