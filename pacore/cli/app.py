"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from pacore.base.errors import InputError, OutputError, PluginError

Command = TypeVar("Command", bound=Callable[..., None])

_PATH = click.Path(path_type=Path, readable=False)


def _out(default: str | None, text: str) -> Callable[[Command], Command]:
    return click.option(
        "--out", type=_PATH, default=default, show_default=True, metavar="PATH", help=text
    )


def _add_plugins(_context: object, _option: object, files: Sequence[Path]) -> None:
    for file in files:
        from pacore.plugin.registry import add_plugin_file

        add_plugin_file(file)


_inputs = click.argument("inputs", nargs=-1, type=_PATH)
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_changes = click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change step.parameter or table.key.",
)
_plugins = click.option(
    "--plugin",
    multiple=True,
    type=_PATH,
    callback=_add_plugins,
    expose_value=False,
    metavar="FILE",
    help="A Python file with plugins.",
)


def _job_options(command: Command) -> Command:
    """Those of `pacore.run`. One that is left out gets that function's default."""
    options = (
        _out("results", "The folder for the results."),
        _changes,
        _plugins,
        click.option("--workers", type=int, metavar="N", help="Processes that share the work."),
        click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to join instead."),
        click.option("--device", metavar="cpu|cuda", help="Where the kernels run; cpu by default."),
        click.option("--cache", metavar="DIR", help="For finished work; inside --out by default."),
        click.option(
            "--cache-gb",
            type=float,
            metavar="GB",
            help="The cache's limit, 10 by default; 0 turns it off.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _carry_out(
    job: str, target: str | None, changes: Sequence[str], inputs: Sequence[Path] = (), **given: Any
) -> None:
    from pacore.cli.jobs import carry_out

    options = {name: value for name, value in given.items() if value is not None}
    if options.pop("watch", False):
        raise InputError("--watch follows a folder with a model: pacore apply MODEL --watch DIR.")
    sys.exit(carry_out(job, target, inputs, changes, options))


class _Commands(click.Group):
    def list_commands(self, _context: click.Context) -> list[str]:
        """In the order in which a newcomer needs them."""
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:  # Click would exit with 1, which says that a case has failed.
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(
    package_name="pacore", message="pacore %(version)s", help="Print the version."
)
def app() -> None:
    """Tell what tissue is from photoacoustic, ultrasound and hyperspectral scans."""


@app.command()
@click.argument("name", required=False)
@_job_options
def demo(name: str | None, **options: Any) -> None:
    """Simulate scans, analyse them and write the report.

    NAME is a recipe; `pacore plugins` lists them.
    """
    _carry_out("demo", name, **options)


@app.command()
@click.argument("pipeline")
@_inputs
@_job_options
@click.option("--watch", is_flag=True, hidden=True)
def run(pipeline: str, **options: Any) -> None:
    """Run a pipeline, fitting it if it learns.

    PIPELINE is a recipe or a TOML file. INPUTS are scans, or one manifest.
    """
    _carry_out("run", pipeline, **options)


@app.command()
@click.argument("model")
@_inputs
@_job_options
@click.option("--watch", is_flag=True, help="Follow the folder that is given as the input.")
def apply(model: str, watch: bool, **options: Any) -> None:
    """Apply a fitted pipeline to new scans.

    MODEL is the model.npz of a run. INPUTS are scans, or one manifest.
    """
    _carry_out("watch" if watch else "apply", model, **options)


@app.command()
@click.argument("benchmark")
@_inputs
@_job_options
@click.option("--watch", is_flag=True, hidden=True)
def bench(benchmark: str, **options: Any) -> None:
    """Compare methods on the same folds.

    BENCHMARK is a recipe or a TOML file. INPUTS are scans, or one manifest.
    """
    _carry_out("bench", benchmark, **options)


@app.command()
@click.argument("file", type=_PATH)
@_as_json
@click.option("--picture", is_flag=True, help="Also draw it, as NAME-picture.png.")
@_changes
@_plugins
def inspect(file: Path, as_json: bool, picture: bool, changes: Sequence[str]) -> None:
    """Show what a scan or a model holds, and what is missing."""
    from pacore.cli.inspection import show_file

    show_file(file, changes, as_json=as_json, picture=picture)


@app.command()
@_inputs
@_changes
@_plugins
def view(inputs: Sequence[Path], changes: Sequence[str]) -> None:
    """Look at scans or results in napari, mark them, and try methods.

    INPUTS are scans, one manifest, or a folder of results.
    """
    from importlib import import_module
    from importlib.util import find_spec

    from pacore.pipeline.documents import parse_data_keys

    if find_spec("pacore_napari") is None:
        raise InputError(
            "The viewer is a package of its own, since napari is large. Install it from pacore's "
            "source folder with: pip install ./contrib/pacore-napari"
        )
    import_module("pacore_napari").view(*inputs, **parse_data_keys(changes))


@app.command()
@click.argument("name", required=False)
@_as_json
@_plugins
def plugins(name: str | None, as_json: bool) -> None:
    """List the plugins and recipes, or describe one.

    With a NAME, it shows that one's parameters.
    """
    from pacore.cli.listing import show_plugins

    show_plugins(name, as_json=as_json)


@app.command()
@click.argument("recipe")
@_out(None, "The file to write, or its folder.")
def init(recipe: str, out: Path | None) -> None:
    """Copy a recipe to a TOML file that you can edit."""
    from pacore.authoring.scaffold import copy_recipe

    print(f"Wrote {copy_recipe(recipe, out)}")


@app.command()
@click.argument("dataset")
@_out("simulated", "The folder for the scans.")
@_changes
@_plugins
def simulate(dataset: str, out: Path, changes: Sequence[str]) -> None:
    """Write a simulator's scans to files, with their manifest."""
    from pacore.authoring.export import write_dataset
    from pacore.pipeline.documents import parse_data_keys

    print(f"Wrote {write_dataset(dataset, parse_data_keys(changes), out)}")


@app.command()
@click.argument("kind")
@click.argument("name")
@_out(None, "The package's folder; NAME by default.")
@click.option(
    "--shape",
    help="Another start. For a preprocessor: companion, restoring or pooling. For a segmenter: "
    "learning or surveying. For a metric: image. For a classifier: network or image.",
)
def new(kind: str, name: str, out: Path | None, shape: str | None) -> None:
    """Write a package with a working plugin, a test and a benchmark.

    KIND is a kind of plugin, such as beamformer or classifier. NAME is yours, such as my-method.
    """
    from pacore.authoring.scaffold import write_package

    folder = write_package(kind, name, out, shape)
    print(f'Wrote {folder}. Next:\n  pip install -e "{folder.resolve()}"\n  pacore check {name}')


@app.command()
@click.argument("name")
@_changes
@_plugins
def check(name: str, changes: Sequence[str]) -> None:
    """Check that a plugin keeps the contract of its kind."""
    from pacore.cli.listing import show_checks

    sys.exit(show_checks(name, changes))


def main() -> None:
    """Exit with 2 for a mistake in the input, and 1 if part of the work failed."""
    for stream in (sys.stdout, sys.stderr):  # A console may lack a character of a file's name.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Steps hold BLAS to one thread anyway, and the others would spin as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="pacore")
    except (InputError, OutputError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except PluginError as error:
        sys.exit(str(error))
