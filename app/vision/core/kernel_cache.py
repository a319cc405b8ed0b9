"""Where compiled kernels are kept.

Numba watches only a kernel's own file, so editing a callee in another file would leave its callers stale. Here each
module's kernels go in a folder named after the module's source and that of everything it imports from the project.
"""

import hashlib
import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba.core.caching import InTreeCacheLocator
from platformdirs import user_cache_path

_PROJECT = Path(__file__).parents[3]
_IMPORT = re.compile(rb"^from (app[\w.]+) import", re.MULTILINE)


@cache
def cache_root() -> Path:
    """`KEENSIGHT_CACHE_DIR` or the user's cache folder; a temporary one on a read-only file system."""
    folder = Path(os.environ.get("KEENSIGHT_CACHE_DIR") or user_cache_path("keensight"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="keensight-kernels-"))
        os.environ["KEENSIGHT_CACHE_DIR"] = str(folder)  # so that child processes share it
    return folder


@cache
def fingerprint(source: Path) -> str:
    """A hash of a module and, recursively, of the project's modules that it imports."""
    text = source.read_bytes()
    imported = (_PROJECT / f"{name.decode().replace('.', '/')}.py" for name in _IMPORT.findall(text))
    parts = "".join(fingerprint(path) for path in imported if path.exists())
    return hashlib.sha256(text + parts.encode()).hexdigest()[:16]


def cache_folder(source: Path) -> Path:
    return cache_root() / f"{source.parent.name}.{source.stem}-{fingerprint(source)}"


class Locator(InTreeCacheLocator):  # type: ignore[misc]
    """Numba's hook for choosing a function's cache folder."""

    def get_cache_path(self) -> str:
        return str(cache_folder(Path(self._py_file)))

    @classmethod
    def from_function(cls, function: Any, source: str) -> Self:
        return cls(function, source)
