"""What is said about a model and its examples, and what they may be called."""

from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, get_type_hints

from pydantic import Field, JsonValue

from app.services.errors import NotFoundError
from app.services.kinds import KINDS, kind_of
from app.vision.core.arrays import Pixels
from app.vision.core.model import Collection, Example, Model, Trained
from app.vision.core.records import Record

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

Name = Annotated[str, Field(pattern=NAME_PATTERN, description="Up to 64 letters, digits, dots, dashes or underscores.")]
Text = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]


class Card(Record):
    name: Name
    kind: str
    created: datetime
    shipped: bool = False
    """Whether it comes with Keensight, and so can't be changed."""
    classes: list[str] = Field(default_factory=list)
    examples: int | None = None
    """How many it holds, if examples can be added and removed."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The options that it was trained with."""
    data: dict[str, JsonValue] = Field(default_factory=dict)
    """What it was trained on."""
    quality: dict[str, JsonValue] = Field(default_factory=dict)
    """Measured on data that it did not train on."""
    notes: list[str] = Field(default_factory=list)
    """What was left out or cut short, and why."""


class ExampleCard(Record):
    id: Text
    label: Text
    metadata: JsonValue = None


class Whole(NamedTuple):
    """All that there is to a model."""

    card: Card
    model: Model
    examples: tuple[Example[Any], ...] = ()

    @classmethod
    def of(cls, name: str, trained: Trained, **card: Any) -> "Whole":
        model, kind = trained.model, kind_of(trained.model).name
        classes = [] if isinstance(model, Collection) else model.classes  # the store counts a collection's afresh
        facts = {"classes": classes, "quality": trained.quality, "notes": trained.notes} | card
        return cls(Card(name=name, kind=kind, created=datetime.now(UTC), **facts), model, tuple(trained.examples))

    def picture(self) -> Pixels:
        if not (draw := KINDS[self.card.kind].picture):
            raise NotFoundError(f"A model of the kind {self.card.kind} has no picture.")
        return draw(self.model)

    def filled(self) -> "Whole":
        """With a collection holding its examples, as it is served."""
        if not isinstance(self.model, Collection):
            return self
        return self._replace(model=self.model.holding(self.examples))


def features_type(collection: Model) -> type[Record]:
    features: type[Record] = get_type_hints(type(collection).features_of)["return"]  # type: ignore[attr-defined]
    return features
