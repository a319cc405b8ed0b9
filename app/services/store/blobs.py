"""Immutable files under random keys, in a folder or on S3. Rows in SQL say which are in use."""

import logging
from collections.abc import Iterable, Iterator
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


class Blobs:
    def __init__(self, settings: Settings) -> None:
        self._folder = None if settings.storage_url else settings.data_dir / "blobs"
        self._store = from_url(settings.storage_url) if settings.storage_url else LocalStore(self._folder, mkdir=True)

    def put(self, content: bytes | BinaryIO) -> str:
        key = uuid4().hex
        with _explained():
            self._store.put(key, content, max_concurrency=2)
        return key

    def get(self, key: str) -> bytes:
        """Raises `FileNotFoundError` if it is gone."""
        with _explained():
            return bytes(self._store.get(key).bytes())

    def as_file(self, key: str, scratch: Path) -> Path:
        """The blob's own file, or else a download in `scratch`."""
        if self._folder:
            return self._folder / key
        with _explained(), (scratch / key).open("wb") as file:
            file.writelines(self._store.get(key))
        return scratch / key

    def discard(self, keys: Iterable[str]) -> None:
        """Delete blobs that nothing lists any more. Any that resist are left for `unchanged_for` to find."""
        for key in keys:
            try:
                with suppress(FileNotFoundError), _explained():
                    self._store.delete(key)
            except StorageError as error:
                log.warning("A blob could not be deleted yet: %s", error)

    def unchanged_for(self, age: timedelta) -> set[str]:
        """Only keys of our own making, since a bucket may hold other files too."""
        before = datetime.now(UTC) - age
        with _explained():
            found = {entry["path"] for page in self._store.list() for entry in page if entry["last_modified"] < before}
        return {key for key in found if len(key) == 32 and set(key) <= set("0123456789abcdef")}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise StorageError(f"The storage can't be used ({cause}); nothing was changed.") from error
