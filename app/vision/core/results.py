"""What the results of several capabilities are made of."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from app.vision.core.arrays import Array
from app.vision.core.geometry import Point, Size
from app.vision.core.records import Record

Score = Annotated[
    float,
    AfterValidator(lambda score: min(max(score, 0.0), 1.0)),  # rounding can leave a perfect score just over 1
    Field(description="From 0 to 1; higher is better."),
]


Hidden = Field(exclude=True)
"""Marks a field that only pictures and npz files use: `labels: Annotated[Raster, Hidden]`."""


class Located(Record):
    """A result that holds its coordinates in arrays. They count from `origin`, which a `roi` moves."""

    origin: Annotated[Point, Hidden] = Point(x=0, y=0)


class Raster(Located):
    """A value for each pixel that was searched, such as labels or a mask. It stays out of JSON: see `Hidden`."""

    values: SkipJsonSchema[InstanceOf[np.ndarray]]

    def placed(self, size: Size) -> Array:
        """The values where they belong in the whole image, with zeros outside the region of interest."""
        height, width = self.values.shape[:2]
        if (width, height) == (size.width, size.height):
            return self.values
        whole = np.zeros((size.height, size.width, *self.values.shape[2:]), self.values.dtype)
        x, y = self.origin.pixel
        whole[y : y + height, x : x + width] = self.values
        return whole
