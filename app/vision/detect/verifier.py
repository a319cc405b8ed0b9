"""A second opinion on a cascade's few survivors, from features that would be too slow to scan with."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Float32_1D, Float64_1D, Int64_1D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.images import as_rgb
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.describe.parts import (
    PART_FEATURES,
    SIDE_PX,
    TINT_FEATURES,
    Words,
    part_features,
    squares_of,
    tint_features,
)
from app.vision.detect.sliding import Hits, Window, window_view

_LEAST_HEARD, _PX_PER_HEARD = 4, 30_000
"""So many of the best candidates are heard, and one more for each so many pixels at the finest scale."""
_ALWAYS_HEARD_MARGIN = 3.5
_UNHEARD_VERDICT = -5.0
_BATCH = 32
_THUMBNAIL_PX = 16
_MONOCHROME, _COLOURFUL = 1.5, 4.0
"""Grey levels by which an image's tints differ from what its brightness would predict."""


class Linear(Record):
    weights: Float32_1D
    bias: float = Field(ge=-1e6, le=1e6)


class Verifier(Record):
    words: Words
    by_parts: list[Linear]
    """One for each window."""
    by_tints: list[Linear]
    """The same, or none. Apart, since they learn only from the photos in colour, and judge only those."""

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if len(self.by_tints) not in (0, len(self.by_parts)):
            raise ValueError("either every window or none must have weights for tints")
        for rules, length in ((self.by_parts, PART_FEATURES), (self.by_tints, TINT_FEATURES)):
            if not all(len(rule.weights) == length and (np.abs(rule.weights) < 1e6).all() for rule in rules):
                raise ValueError(f"expected {length} weights, each finite and under a million")
        return self

    def verdicts(self, pyramid: Pyramid, windows: list[Window], hits: Hits, finest_scale: float) -> Float64_1D:
        """What to add to each hit's margin. The weakest are not looked at."""
        quota = _LEAST_HEARD + int(pyramid.width * pyramid.height / finest_scale**2 / _PX_PER_HEARD)
        heard = np.argsort(-hits.margins, kind="stable")[: max(quota, (hits.margins > _ALWAYS_HEARD_MARGIN).sum())]
        colour_share = _colourfulness(pyramid) if self.by_tints and pyramid.has_colour and len(heard) else 0
        verdicts = np.full(len(hits.margins), _UNHEARD_VERDICT)

        def hear(rows: Int64_1D) -> None:
            numbers = hits.windows[rows]
            views = [
                window_view(pyramid, windows[number], box, (SIDE_PX, SIDE_PX))
                for number, box in zip(numbers, hits.boxes[rows], strict=True)
            ]
            squares = squares_of(as_rgb(np.vstack(views)).reshape(-1, SIDE_PX, SIDE_PX, 3))
            verdicts[rows] = _decisions(self.by_parts, numbers, part_features(squares, self.words))
            if colour_share:
                verdicts[rows] += colour_share * _decisions(self.by_tints, numbers, tint_features(squares))

        spread(hear, [heard[start : start + _BATCH] for start in range(0, len(heard), _BATCH)])
        return verdicts


def _decisions(rules: list[Linear], numbers: Int64_1D, features: Uint8_2D) -> Float64_1D:
    rows = zip(numbers.tolist(), features.astype(np.float32), strict=True)
    return np.array([row @ rules[number].weights + rules[number].bias for number, row in rows])


def _colourfulness(pyramid: Pyramid) -> float:
    """From 0 for a grey or sepia image, whose tints say nothing of what it shows, to 1."""
    to_image = np.array([[pyramid.width, 0, 0], [0, pyramid.height, 0]]) / _THUMBNAIL_PX
    pixels = pyramid.warped(to_image, _THUMBNAIL_PX, _THUMBNAIL_PX).reshape(-1, 3).astype(np.float64)
    tints, powers = pixels[:, ::2] - pixels[:, 1:2], np.vander(pixels.mean(axis=1) / 255, 4)
    unexplained = tints - powers @ np.linalg.lstsq(powers, tints)[0]
    return float(np.interp(unexplained.std(), (_MONOCHROME, _COLOURFUL), (0, 1)))
