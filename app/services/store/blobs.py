"""Immutable files under random keys, in a folder or on S3. Rows in SQL say which are in use."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from app.services.errors import StorageError
from app.settings import Settings

log = logging.getLogger(__name__)

_OUR_KEY = re.compile("[0-9a-f]{32}")  # a bucket may hold other files too


class Blobs:
    def __init__(self, settings: Settings) -> None:
        self._folder = None if settings.storage_url else settings.data_dir / "blobs"
        self._store = from_url(settings.storage_url) if settings.storage_url else LocalStore(self._folder, mkdir=True)

    def put(self, content: bytes | BinaryIO) -> str:
        key = uuid4().hex
        with _explained():
            self._store.put(key, content, max_concurrency=2)
            if self._folder and os.name == "posix":
                _flush(self._folder / key)  # or a power cut could keep the row and lose its blob
                _flush(self._folder)
        return key

    def get(self, key: str) -> bytes:
        """Raises `FileNotFoundError` if it is gone."""
        with _explained():
            return bytes(self._store.get(key).bytes())

    def open(self, key: str) -> BinaryIO:
        """The blob's own file, or else a download that is gone when the process is."""
        with _explained():
            if self._folder:
                return (self._folder / key).open("rb")
            download = tempfile.TemporaryFile()  # noqa: SIM115
            download.writelines(self._store.get(key))
            return download

    def discard(self, keys: Iterable[str]) -> None:
        """Delete blobs that nothing lists any more. Any that resist are left for `sweep`."""
        for key in keys:
            try:
                with suppress(FileNotFoundError), _explained():
                    self._store.delete(key)
            except StorageError as error:
                log.warning("A blob could not be deleted yet: %s", error)

    def sweep(self, age: timedelta, listed: Callable[[], set[str]]) -> None:
        """Delete the blobs, and the halves of blobs, that a crash left unlisted at least `age` ago."""
        before = datetime.now(UTC) - age
        with _explained():
            old = {entry["path"] for page in self._store.list() for entry in page if entry["last_modified"] < before}
            for half in self._folder.glob("*#*") if self._folder else ():
                with suppress(FileNotFoundError):
                    if half.stat().st_mtime < before.timestamp():
                        half.unlink()
        # An empty database beside a full store is a wrong setting more often than it is litter.
        if in_use := listed():
            self.discard(filter(_OUR_KEY.fullmatch, old - in_use))


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise StorageError(f"The storage can't be used ({cause}); nothing was changed.") from error
