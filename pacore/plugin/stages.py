"""The interfaces that plugins implement.

A plugin is a frozen attrs class: its fields are its parameters, its docstring is its help, and its
typed `__call__` does the work.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import attrs
import numpy as np

from pacore.base.arguments import check_methods
from pacore.base.checks import Array, floats
from pacore.base.errors import InputError
from pacore.data.case import Case
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.regions import Regions
from pacore.data.scan import Metadata, Scan
from pacore.data.tables import Estimates, Features, Labels
from pacore.plugin.familiar import Familiar
from pacore.plugin.training import Example

Value = TypeVar("Value")

Output = ChannelData | Image | Mask | Features | Labels | Estimates


def fitted(*, default: Any = None) -> Any:
    """A field that `fit` fills in: saved with the model, and never set from TOML.

    It may hold arrays, numbers, text, and tuples, dicts or attrs classes of those. A `default` of
    `attrs.Factory(load, takes_self=True)` suits what a parameter's file holds, so that the model
    does not need that file.
    """
    return attrs.field(
        default=default, kw_only=True, eq=False, repr=False, metadata={"fitted": True}
    )


def require_fitted(state: Value | None) -> Value:
    """The value of a `fitted()` field, or an error if the stage has not learned yet."""
    if state is None:
        raise InputError("This step must learn first: call its fit(), or run it on labelled cases.")
    return state


class Plugin(ABC):
    """Anything that is found by entry point."""

    group: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        inherited = attrs.fields_dict(cls) if attrs.has(cls) else {}
        for name in (vars(cls).keys() & inherited) - inspect.get_annotations(cls).keys():
            if isinstance(value := vars(cls)[name], str | float | int | tuple | None):
                raise InputError(
                    f"{cls.__name__}.{name} has no annotation, so its base's default would be used "
                    f"instead. Write `{name}: {type(value).__name__} = {value!r}`."
                )

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        check_methods(cls, "__init__", "__call__", "fit")


class Stage(Plugin):
    """A step of a pipeline. Its inputs are wired by the names and types of `__call__`.

    A stage may also define `figures(output)`, which yields matplotlib figures for the report. It
    gets one frame, and any of the stage's inputs that it names as further parameters.
    """

    #: Later stages learn from outputs that were fitted without the case's own group.
    cross_fit: ClassVar[bool] = False
    #: It learns from the answers of a classifier or estimator, so that step is cross-fitted.
    needs_held_out: ClassVar[bool] = False
    #: Quicker to compute again than to read from disk, so the cache does not store it.
    cheap: ClassVar[bool] = False
    #: Each wavelength's output depends on that wavelength alone, so sweeps can share it.
    per_wavelength: ClassVar[bool] = False
    #: A block has at least this many records (frames times wavelengths), since that is faster.
    records_at_once: ClassVar[int] = 1
    #: The input whose place the output takes for later steps. It is never wired by its type alone.
    replaces: ClassVar[str | None] = None
    #: The type of `Example.truth` in `fit`. By default it is the `reference` for a stage that
    #: returns an image, `Estimates` for an estimator and else `Labels`, or whatever a case has.
    learns_from: ClassVar[type | None] = None
    #: What `[report] files` can ask for with this stage. A run that has no such key is told.
    offers_files: ClassVar[tuple[str, ...]] = ()

    __call__: Callable[..., Any]

    @property
    def per_pixel(self) -> bool:
        """Whether each pixel's output depends on it alone, so a large cube can go in strips."""
        return False

    @property
    def reach_pixels(self) -> int:
        """For a stage that takes and gives tables of pixels: how far it looks around each one.

        A large cube can then still go in strips, each with that many lines of its neighbours.
        """
        return 0

    @property
    def idle_inputs(self) -> tuple[str, ...]:
        """The optional inputs that its parameters leave unused, and that need not be computed."""
        return ()

    @property
    def spans_frames(self) -> bool:
        """Whether the stage must see all of a case's frames at once."""
        return False

    @property
    def learns(self) -> bool:
        """Whether the stage needs `fit` before it is used."""
        return type(self).fit is not Stage.fit

    def fit(self, examples: Iterable[Example]) -> Self:
        """A fitted copy. `examples` can be iterated more than once, and is read lazily."""
        return self

    @property
    def surveys(self) -> bool:
        """Whether the stage needs `survey` before it is used on the blocks of a scan."""
        return type(self).survey is not Stage.survey

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        """A copy whose `fitted()` fields hold what must be the same for this whole scan.

        `blocks` lazily gives the stage's arguments by name, for each block of frames. It can be
        iterated more than once, or left early.
        """
        return self

    def pools(self, frames: Frames) -> Array | None:
        """`[frame]`: a number for each, where the stage makes one frame of all that share one.

        It gets whole pools unless it can `merge`, and returns them in the order that they begin.
        """
        return None

    def merge(self, earlier: Any, later: Any, share: float) -> Any:
        """One frame from the outputs for two parts of a pool, so that a long pool can stream.

        `share` is the later part's share of the frames in both.
        """
        raise NotImplementedError


class Preprocessor(Stage):
    """Returns the type that it takes. For later steps, its output replaces its input."""

    group = "pacore.preprocessors"
    cheap = True


class Beamformer(Stage):
    """Forms an image from channel data."""

    group = "pacore.beamformers"
    per_wavelength = True
    #: The image is the sum of those of each transmit, so a long sequence can go a few at a time.
    adds_transmits: ClassVar[bool] = False

    __call__: Callable[[ChannelData, Grid], Image]

    def slices(self, y_mm: Array, data: ChannelData, grid: Grid, **others: Any) -> Image:
        """A volume of each frame: a frame for each of the planes `y_mm`.

        By default the array is moved for each, so that `__call__` only ever images y = 0.
        """
        form: Callable[..., Image] = self
        places = (data.element_positions_mm - np.array([0, y, 0]) for y in y_mm)
        planes = [
            form(attrs.evolve(data, element_positions_mm=at), grid, **others) for at in places
        ]
        order = np.arange(len(planes) * len(data.values)).reshape(len(planes), -1).T.ravel()
        return (
            Image.join(planes, "frame").take(frame=order).at(Frames.of(data).sliced(floats(y_mm)))
        )


class Segmenter(Stage):
    """Finds the pixels of interest: `(image: Image) -> Mask`."""

    group = "pacore.segmenters"

    __call__: Callable[..., Mask]


class FeatureExtractor(Stage):
    """Describes pixels or frames: `(image: Image, mask: Mask | None = None) -> Features`."""

    group = "pacore.feature_extractors"

    __call__: Callable[..., Features]


class Classifier(Stage):
    """Names each row: `(features: Features) -> Labels`, or from `Estimates`."""

    group = "pacore.classifiers"
    #: A spectrum and any multiple of it get the same answer.
    ignores_brightness: ClassVar[bool] = False

    __call__: Callable[..., Labels]

    def screen(self, familiar: Familiar, **inputs: Any) -> tuple[Labels, Array | None]:
        """The output, with the indices of the rows that may not be familiar; none stands for all.

        A stage whose own work shows that most rows are familiar can save the engine their test.
        """
        return self(**inputs), None


class Estimator(Stage):
    """Measures each row: `(features: Features) -> Estimates`."""

    group = "pacore.estimators"

    __call__: Callable[..., Estimates]


class Metric(Plugin):
    """Scores an output: `(predicted, truth) -> float`, NaN where the score is undefined.

    The annotation of `predicted` says which outputs it can score. Labels arrive with the same
    classes as their truth. A parameter named `positive` takes `[evaluate] positive`.
    """

    group = "pacore.metrics"
    higher_is_better: ClassVar[bool]
    #: The score adds up over the rows, as a number of errors does, where most are means.
    is_count: ClassVar[bool] = False

    __call__: Callable[..., float]


class Reader(Plugin):
    """Opens one file format. Import heavy libraries inside the methods: every reader is asked."""

    group = "pacore.readers"
    #: Lower-case endings, with the dot.
    suffixes: ClassVar[tuple[str, ...]] = ()
    #: A reader of bare arrays gives way to one that knows the file's layout.
    generic: ClassVar[bool] = False

    def accepts(self, path: Path) -> bool:
        """Whether the file or folder is in this format."""
        return path.suffix.lower() in self.suffixes

    @abstractmethod
    def __call__(self, path: Path, given: Metadata) -> Scan | ChannelData | Image:
        """What the file says. The core then lays `given`, the user's keys, over it."""

    def labels(
        self, path: Path, given: Metadata, scan: Path | None
    ) -> Regions | Scan | ChannelData | Image:
        """The file as `truth`, `mask` or `regions`: its outlines, or an image of whole numbers.

        `scan` is the file that it marks, if there is one, and `given` are the keys of that scan.
        """
        return self(path, Metadata(axes=("z", "x")))


class Dataset(Plugin):
    """A source of cases, such as a simulator."""

    group = "pacore.datasets"
    simulated: ClassVar[bool] = True

    @abstractmethod
    def __call__(self) -> Sequence[Case]:
        """The cases. Their data may be functions that are called when needed."""

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        """Save one scan for `pacore simulate`, as `stem` plus a suffix, and return its path."""
        raise InputError(f"{type(self).__name__} cannot write its scans to files.")


KINDS: dict[str, type[Plugin]] = {
    "reader": Reader,
    "dataset": Dataset,
    "preprocessor": Preprocessor,
    "beamformer": Beamformer,
    "segmenter": Segmenter,
    "feature-extractor": FeatureExtractor,
    "classifier": Classifier,
    "estimator": Estimator,
    "metric": Metric,
}
STAGE_KINDS = tuple(kind for kind, cls in KINDS.items() if issubclass(cls, Stage))
