"""What training makes: an immutable record of settings and arrays, which the store saves and loads as it is."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from pydantic import JsonValue

from app.vision.core.arrays import Pixels
from app.vision.core.records import Record

Features = TypeVar("Features", bound=Record)

Progress = Callable[[float, str], None]
"""Told the share of the work that is done, and what is being done now."""


class Model(Record):
    """Fields are JSON values, arrays (see `arrays`) and other records; anything derived is `lazy`.

    An imported file is untrusted, so a validator checks every shape and index that a kernel relies on.
    """

    @property
    def classes(self) -> list[str]:
        """The labels that it can answer with."""
        return []


@dataclass(frozen=True)
class Example(Generic[Features]):
    id: str
    label: str
    features: Features
    metadata: JsonValue = None


class Collection(Model, Generic[Features]):
    """A model made of examples that come and go. Each is stored apart, and none is among the model's fields."""

    @abstractmethod
    def features_of(self, image: Pixels) -> Features:
        """All that is kept of one example. Raises `InputError` if the image can't serve as one."""

    @abstractmethod
    def holding(self, examples: Sequence[Example[Features]]) -> Self:
        """A copy that holds exactly `examples`. Those that this one holds too are the very same objects."""


@dataclass(frozen=True)
class Trained:
    """A trainer's answer: the model, and what its card says."""

    model: Model
    quality: dict[str, JsonValue] = field(default_factory=dict)
    """Measured on data that the model did not train on."""
    notes: list[str] = field(default_factory=list)
    """What was left out or cut short, and why."""
    data: dict[str, JsonValue] = field(default_factory=dict)
    """What it found out about the dataset."""
    examples: Sequence[Example[Any]] = ()
    """A collection's first examples."""
