"""The base of options, results and models: immutable, validated, and able to move between coordinate frames."""

from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from app.vision.core.lazy import lazy


class Frame(NamedTuple):
    """Where a cropped or shrunken image lies in the whole one: its top-left corner, and the size of its pixels."""

    x: float = 0
    y: float = 0
    scale: float = 1

    def inverse(self) -> "Frame":
        return Frame(-self.x / self.scale, -self.y / self.scale, 1 / self.scale)


class Record(BaseModel):
    """A docstring under a field becomes its description in OpenAPI."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        ignored_types=(lazy,),
    )

    def mapped(self, frame: Frame) -> Self:
        """This record with every point and box in it moved from `frame` to the whole image.

        A record that holds coordinates in another form, such as an array or a radius, extends this.
        """
        return self.model_copy(update={name: _mapped(getattr(self, name), frame) for name in type(self).model_fields})


def _mapped(value: Any, frame: Frame) -> Any:
    if isinstance(value, Record):
        return value.mapped(frame)
    if isinstance(value, list):
        return [_mapped(item, frame) for item in value]
    return value
