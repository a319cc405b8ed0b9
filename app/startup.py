"""Making imports quicker."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """What is loaded stays for good, so keep the garbage collector off it, now and later. It halves start-up."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
