"""The `keensight` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.startup import loading

if TYPE_CHECKING:
    from app.services.library import Library

cli = typer.Typer(
    help="Visual recognition on an ordinary CPU. Settings are KEENSIGHT_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
models = typer.Typer()
cli.add_typer(models, name="models")

_PASS_ON_THE_REST = {"allow_interspersed_args": False, "allow_extra_args": True}


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: int = 8000,
) -> None:
    """Start the web service."""
    with loading():
        from app.commands.serve import serve_http

    serve_http(host, port)


@cli.command(context_settings=_PASS_ON_THE_REST)
def run(context: typer.Context, route: Annotated[str | None, typer.Argument(help="Leave out to list.")] = None) -> None:
    """Run a route over files or folders, with a line of JSON for each: run detect/faces photos/ --output overlay

    `keensight run ROUTE --help` gives a route's options.
    """
    with loading():
        from app.commands.run import run_route

    raise typer.Exit(0 if run_route(route, context.args) else 1)


@cli.command(context_settings=_PASS_ON_THE_REST)
def train(
    context: typer.Context, kind: Annotated[str | None, typer.Argument(help="Leave out to list.")] = None
) -> None:
    """Train a model on a folder or a zip, and print its card: train hog signs/ --name signs

    `keensight train KIND --help` gives a trainer's options.
    """
    with loading():
        from app.commands.train import train_model

    train_model(kind, context.args)


@cli.command()
def evaluate(
    name: str,
    dataset: Annotated[Path, typer.Argument(help="A folder or a zip, laid out as for training.")],
    classes: Annotated[str | None, typer.Option(help="The classes to use, as a,b.")] = None,
    picture: Annotated[Path | None, typer.Option(help="Save the curve or the matrix as this PNG.")] = None,
) -> None:
    """Score a model on a dataset, and print the report."""
    with loading():
        from app.commands.train import evaluate_model

    evaluate_model(name, dataset, classes, picture)


@cli.command()
def worker() -> None:
    """Carry out the jobs of servers that share this database and storage, and serve nothing."""
    with loading():
        from app.commands.serve import work_on_jobs

    work_on_jobs()


@cli.command()
def warm() -> None:
    """Compile the kernels for this CPU now, so that the first start is quick."""
    with loading():
        from app.services.warmup import compile_kernels

    compile_kernels()


@models.callback(invoke_without_command=True)
def list_models(context: typer.Context) -> None:
    """List the models, a card on each line; or show, import, export or delete one."""
    if context.invoked_subcommand is None:
        for card in _library().cards():
            print(card.model_dump_json())


@models.command()
def show(name: str) -> None:
    """Print a model's card."""
    print(_library().card(name).model_dump_json(indent=2))


@models.command("import")
def import_(name: str, file: Path, replace: bool = False) -> None:
    """Store an exported model, an OpenCV cascade XML or YuNet's ONNX under a name."""
    print(_library().import_file(name, file.read_bytes(), replace).model_dump_json(indent=2))


@models.command()
def export(
    name: str, file: Path, format: Annotated[str, typer.Option(help="Or `opencv`, for a cascade.")] = "keensight"
) -> None:
    """Save a whole model as one file."""
    from app.services.model_file import export

    file.write_bytes(export(_library().whole(name), format)[0])


@models.command()
def delete(name: str) -> None:
    """Erase a model and its examples."""
    _library().delete(name)


def _library() -> "Library":
    from app.commands.terminal import open_library
    from app.settings import Settings

    return open_library(Settings())


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # JSON is UTF-8, whatever the locale
    try:
        cli(prog_name="keensight")
    except Exception as error:
        from pydantic import ValidationError

        from app.services.errors import StorageError, explain
        from app.vision.core.errors import InputError

        if isinstance(error, ValidationError) and error.title == "Settings":
            sys.exit(f"keensight: a KEENSIGHT_* variable is wrong. {explain(error.errors())}")
        if not isinstance(error, InputError | StorageError | OSError):
            raise
        sys.exit(f"keensight: {error}")
