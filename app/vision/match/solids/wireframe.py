"""A 3-D model as `match/alignment` takes it, and the pairs that tie it to an image."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from app.vision.core.geometry import Point
from app.vision.core.json_option import AsJson, Coordinate, JsonList
from app.vision.core.options import Limit, Options, Seed, Threshold
from app.vision.core.records import Frame

_Index = Annotated[int, Field(ge=0)]


class ModelPoints(
    JsonList[Annotated[list[tuple[Coordinate, Coordinate, Coordinate]], Field(min_length=3, max_length=200)]]
):
    pass


class ModelEdges(JsonList[Annotated[list[tuple[_Index, _Index]], Field(max_length=400)]]):
    pass


class Pairs(JsonList[tuple[tuple[_Index, Coordinate, Coordinate], ...]]):
    pass


class AlignmentOptions(Options):
    points: AsJson[ModelPoints] = Field(examples=["[[0,0,0],[4,0,0],[0,3,0],[0,0,2]]"])
    """The model's corners, as a JSON list of [x, y, z] in any unit."""
    edges: AsJson[ModelEdges] = Field(
        default_factory=lambda: ModelEdges([]), examples=["[[0,1],[0,2],[0,3],[1,2],[1,3],[2,3]]"]
    )
    """Its edges, as a JSON list of pairs of positions in `points`. They make the search far surer."""
    pairs: AsJson[Pairs] | None = None
    """Three of [position in `points`, x, y in the image], as JSON. With none, they are searched for."""
    threshold: Threshold = 0.65
    limit: Limit = 100
    tolerance: float | None = Field(None, ge=1, le=1000)
    """Pixels by which the model may miss; raise it for a close camera. Default: 0.6% of the longer side, at least 3."""
    corners: int = Field(60, ge=4, le=200)
    """How many of the image's corners to search; raise it in clutter. The time grows with its cube."""
    tries: int = Field(32, ge=1, le=200)
    """How many triples of model points to search for; raise it if many are hidden."""
    min_size: float | None = Field(None, ge=1, le=100_000)
    """Least length of the model in a search, in pixels. Default: a fifth of the shorter side."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _positions_exist(self) -> Self:
        if self.pairs is not None and len(self.pairs.root) != 3:
            raise ValueError("`pairs` takes exactly three of [position, x, y]; leave it out to search for them")
        used = {"edges": [end for edge in self.edges.root for end in edge]}
        used["pairs"] = [pair[0] for pair in self.pairs.root] if self.pairs else []
        for name, positions in used.items():
            if max(positions, default=0) >= len(self.points.root):
                raise ValueError(
                    f"`{name}` names a point past the last, {len(self.points.root) - 1}; they count from 0"
                )
        if any(math.dist(*(self.points.root[end] for end in edge)) < 1e-9 for edge in self.edges.root):
            raise ValueError("`edges` has one of no length; join two points that differ")
        return self

    def mapped(self, frame: Frame) -> Self:
        if self.pairs is None:
            return self
        moved = [(position, Point(x=x, y=y).mapped(frame)) for position, x, y in self.pairs.root]
        pairs = Pairs.model_construct(tuple((position, point.x, point.y) for position, point in moved))
        return self.model_copy(update={"pairs": pairs})
