"""What every command needs: the models, and a progress bar that keeps out of the way of standard output."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from app.services.library import Library
from app.settings import Settings
from app.vision.core.cpu import tune_process
from app.vision.core.model import Progress


def open_library(settings: Settings) -> Library:
    tune_process()
    library = Library(settings)
    library.store.database.migrate()
    return library


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    message = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), message
    shown = {"transient": True, "redirect_stdout": console.is_terminal and Console().is_terminal}
    with progress.Progress(*columns, console=console, disable=not console.is_terminal, **shown) as bar:  # type: ignore[arg-type]
        task = bar.add_task("", total=1)
        yield lambda share, text: bar.update(task, completed=share, description=text)
