"""Centring, sizing and levelling a face that a detector has boxed roughly.

Supervised descent (Xiong and De la Torre, 2013), for a similarity in place of landmarks: each step is a linear
regression from the HOG of the face, as now placed, to the correction.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.pyramid import Pyramid
from app.vision.core.records import Record
from app.vision.describe.hog_cells import UNITS, hog_cells

_VIEW_PX, _VIEW_BOXES, _CELL_PX, _CHANNELS = 48, 1.1, 6, 24
_FEATURES = (_VIEW_PX // _CELL_PX) ** 2 * _CHANNELS + 1
_STEPS, _TRIALS, _PENALTY = 3, 12_000, 30
_SPREAD = (0.08, 0.08, 0.12, 0.2)
"""Of the errors to be corrected: across and down in box sides, the logarithm of the size, and the turn in radians."""
_MOST_CORRECTION = 0.5


class Placement(NamedTuple):
    """A turned square, in complex numbers x + iy from the image's outer corner."""

    centre: complex
    side: complex
    """From its left edge to its right."""

    @classmethod
    def of(cls, box: Sequence[float]) -> Self:
        x, y, width, height = box
        return cls(complex(x + width / 2, y + height / 2), complex((width * height) ** 0.5))

    def moved(self, correction: Array) -> "Placement":
        across, down, growth, turn = correction.tolist()
        return Placement(self.centre + self.side * complex(across, down), self.side * np.exp(complex(growth, turn)))

    def correction_to(self, goal: "Placement") -> list[float]:
        shift, change = (goal.centre - self.centre) / self.side, np.log(goal.side / self.side)
        return [shift.real, shift.imag, change.real, change.imag]

    def view(self, image: Pyramid, width: int, height: int, side_px: float) -> Uint8_2D:
        """The image round it, upright, at the size that makes its side `side_px`."""
        step = self.side / side_px
        corner = self.centre - step * complex(width, height) / 2
        matrix = [[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]]
        return image.warped(np.array(matrix), width, height)


class Aligner(Record):
    steps: list[Float32_2D] = Field(max_length=10)

    @model_validator(mode="after")
    def _steps_fit(self) -> Self:
        if any(step.shape != (_FEATURES, 4) or np.abs(step).max() > 1e6 for step in self.steps):
            raise ValueError("an aligner's step is of the wrong shape or size")
        return self

    def aligned(self, image: Pyramid, placement: Placement) -> Placement:
        for step in self.steps:
            placement = placement.moved((_look(image, placement) @ step).clip(-_MOST_CORRECTION, _MOST_CORRECTION))
        return placement


def fit_aligner(faces: Sequence[tuple[Pyramid, Placement]], seed: int) -> Aligner:
    """From faces that are placed right, by placing them wrong. Each step meets fresh errors, as the last left them."""
    rng, aligner = np.random.default_rng(seed), Aligner(steps=[])

    def trial(drawn: tuple[int, Array]) -> tuple[Float32_1D, list[float]]:
        image, truth = faces[drawn[0]]
        placement = aligner.aligned(image, truth.moved(drawn[1]))
        return _look(image, placement), placement.correction_to(truth)

    for _ in range(_STEPS):
        drawn = zip(rng.integers(len(faces), size=_TRIALS), rng.normal(0, _SPREAD, (_TRIALS, 4)), strict=True)
        looks, corrections = (np.array(rows, np.float32) for rows in zip(*spread(trial, drawn), strict=True))
        step = np.linalg.solve(looks.T @ looks + _PENALTY * np.eye(_FEATURES), looks.T @ corrections)
        aligner = Aligner(steps=[*aligner.steps, step.astype(np.float32)])
    return aligner


def _look(image: Pyramid, placement: Placement) -> Float32_1D:
    cells = hog_cells(placement.view(image, _VIEW_PX, _VIEW_PX, _VIEW_PX / _VIEW_BOXES), _CELL_PX)
    return np.append(cells[..., :_CHANNELS] / np.float32(UNITS), np.float32(1))
