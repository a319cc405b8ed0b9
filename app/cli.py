"""The `keensight` command. Each subcommand imports what it needs, so that `--help` is quick."""

from typing import Annotated

import typer

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cli.callback()
def keensight() -> None:
    """Visual recognition on an ordinary CPU. Settings are KEENSIGHT_* environment variables."""


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: int = 8000,
) -> None:
    """Start the web service."""
    import uvicorn

    from app.logs import configure_logs
    from app.main import create_app
    from app.services.keys import with_key
    from app.settings import Settings

    configure_logs()
    uvicorn.run(create_app(with_key(Settings(), host)), host=host, port=port, log_config=None, access_log=False)


@cli.command()
def warm() -> None:
    """Compile the kernels for this CPU now, so that the first start is quick."""
    import app.services.service

    app.services.warmup.compile_kernels()
