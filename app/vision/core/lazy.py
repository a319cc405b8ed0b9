"""`functools.cached_property`, without the lock that all objects of a class share on Python 3.11."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):  # noqa: N801
    """A property that is worked out when first wanted. Two threads that want it at once may both do so."""

    def __init__(self, method: Callable[[Any], Value]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Value = vars(instance).setdefault(self._method.__name__, self._method(instance))
        return value
