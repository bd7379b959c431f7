"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from pacore.base.errors import InputError, OutputError, PluginError

app = typer.Typer(
    help="Tell what tissue is from photoacoustic, ultrasound and hyperspectral scans.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Inputs = Annotated[list[Path] | None, typer.Argument(help="Scans, or one manifest.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change step.parameter or table.key."),
]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A Python file with plugins.")
]
WorkerCount = Annotated[int, typer.Option(metavar="N", help="Processes of a local Dask cluster.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to join.")]
Device = Annotated[str, typer.Option(metavar="cpu|cuda", help="Where the kernels run.")]
CacheFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="For finished work; inside --out by default.")
]
CacheSize = Annotated[float, typer.Option(metavar="GB", help="The cache's limit; 0 turns it off.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _job_command(name: str, summary: str, what: str, what_help: str) -> None:
    """`run`, `bench` and `apply` take the same options."""

    @app.command(name, help=summary)
    def command(
        target: Annotated[str, typer.Argument(metavar=what, help=what_help)],
        inputs: Inputs = None,
        out: Out = Path("results"),
        changes: Changes = None,
        plugin: Plugins = None,
        workers: WorkerCount = 1,
        scheduler: Scheduler = None,
        device: Device = "cpu",
        cache: CacheFolder = None,
        cache_gb: CacheSize = 10,
        watch: Annotated[
            bool, typer.Option("--watch", hidden=name != "apply", help="Follow a folder.")
        ] = False,
    ) -> None:
        from pacore.cli.jobs import carry_out

        if watch and name != "apply":
            raise InputError(
                "--watch follows a folder with a model: pacore apply MODEL --watch DIR."
            )
        options: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "device": device}
        options |= {"out": out, "cache": cache, "cache_gb": cache_gb, "plugins": plugin or []}
        raise typer.Exit(
            carry_out("watch" if watch else name, target, inputs or [], changes or [], options)
        )


@app.command()
def demo(
    name: Annotated[str | None, typer.Argument(help="A recipe.")] = None,
    out: Out = Path("results"),
    changes: Changes = None,
    plugin: Plugins = None,
    workers: WorkerCount = 1,
    device: Device = "cpu",
    cache: CacheFolder = None,
) -> None:
    """Simulate scans, analyse them and write the report."""
    from pacore.cli.jobs import carry_out

    options = {
        "out": out,
        "workers": workers,
        "device": device,
        "cache": cache,
        "plugins": plugin or [],
    }
    raise typer.Exit(carry_out("demo", name, [], changes or [], options))


_job_command(
    "run", "Run a pipeline, fitting it if it learns.", "PIPELINE", "A recipe or a TOML file."
)
_job_command("apply", "Apply a fitted pipeline to new scans.", "MODEL", "The model.npz of a run.")
_job_command("bench", "Compare methods on the same folds.", "BENCHMARK", "A recipe or a TOML file.")


@app.command()
def inspect(
    file: Path,
    as_json: AsJson = False,
    picture: Annotated[
        bool, typer.Option("--picture", help="Also draw it, as NAME-picture.png.")
    ] = False,
    changes: Changes = None,
    plugin: Plugins = None,
) -> None:
    """Show what a scan holds, and what is missing to use it."""
    from pacore.cli.inspection import show_scan

    _add(plugin)
    show_scan(file, changes or [], as_json=as_json, picture=picture)


@app.command()
def view(
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Scans, one manifest, or a folder of results.")
    ] = None,
    changes: Changes = None,
    plugin: Plugins = None,
) -> None:
    """Look at scans or results in napari, mark them, and try methods on them."""
    from importlib import import_module
    from importlib.util import find_spec

    from pacore.pipeline.documents import parse_data_keys

    if find_spec("pacore_napari") is None:
        raise InputError(
            "The viewer is a package of its own, since napari is large. Install it from pacore's "
            "source folder with: pip install ./contrib/pacore-napari"
        )
    _add(plugin)
    import_module("pacore_napari").view(*inputs or [], **parse_data_keys(changes or []))


@app.command()
def plugins(
    name: Annotated[str | None, typer.Argument(help="Show this one's parameters.")] = None,
    as_json: AsJson = False,
    plugin: Plugins = None,
) -> None:
    """List the plugins and recipes, or describe one."""
    from pacore.cli.listing import show_plugins

    _add(plugin)
    show_plugins(name, as_json=as_json)


@app.command()
def init(
    recipe: str,
    out: Annotated[Path | None, typer.Option(help="The file to write, or its folder.")] = None,
) -> None:
    """Copy a recipe to a TOML file that you can edit."""
    from pacore.authoring.scaffold import copy_recipe

    print(f"Wrote {copy_recipe(recipe, out)}")


@app.command()
def simulate(
    dataset: str, out: Out = Path("simulated"), changes: Changes = None, plugin: Plugins = None
) -> None:
    """Write a simulator's scans to files, with their manifest."""
    from pacore.authoring.export import write_dataset
    from pacore.pipeline.documents import parse_data_keys

    _add(plugin)
    print(f"Wrote {write_dataset(dataset, parse_data_keys(changes or []), out)}")


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="Such as beamformer or classifier.")],
    name: Annotated[str, typer.Argument(help="Such as my-method.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="NAME by default.")] = None,
    shape: Annotated[
        str | None,
        typer.Option(
            help="Another start. For a preprocessor: companion, restoring or pooling. For a "
            "segmenter: learning or surveying. For a metric: image."
        ),
    ] = None,
) -> None:
    """Write a small package with a working plugin, its test and a benchmark."""
    from pacore.authoring.scaffold import write_package

    folder = write_package(kind, name, out, shape)
    print(f'Wrote {folder}. Next:\n  pip install -e "{folder.resolve()}"\n  pacore check {name}')


@app.command()
def check(name: str, changes: Changes = None, plugin: Plugins = None) -> None:
    """Check that a plugin keeps the contract of its kind."""
    from pacore.cli.listing import show_checks

    _add(plugin)
    raise typer.Exit(show_checks(name, changes or []))


def _add(files: list[Path] | None) -> None:
    from pacore.plugin.registry import add_plugin_file

    for file in files or ():
        add_plugin_file(file)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pacore {version('pacore')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit with 2 for a mistake in the input, and 1 if part of the work failed."""
    for stream in (sys.stdout, sys.stderr):  # A console may lack a character of a file's name.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OutputError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except PluginError as error:
        sys.exit(str(error))
