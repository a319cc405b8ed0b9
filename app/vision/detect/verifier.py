"""A second opinion on a cascade's few survivors, from features that would be too slow to scan with."""

from typing import Self

import numpy as np
from pydantic import model_validator

from app.vision.core.arrays import Float32_1D, Float32_2D, Float64_1D, Float64_2D, Int64_1D, Uint8_2D
from app.vision.core.cpu import spread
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

_UNHEARD_VERDICT = -5.0
_COLOURLESS_VERDICT = -0.8
"""In place of the tints', so that grey images get no more false detections than others."""
_MIRROR_SWAY = 1.0
"""How far short of what it needs a verdict may be, and still be worth a look in the mirror."""
_BATCH = 64
_THUMBNAIL_PX = 16
_MONOCHROME, _COLOURFUL = 1.5, 4.0
"""Grey levels by which an image's tints differ from what its brightness would predict."""


class Rules(Record):
    """A linear classifier for each of a detector's windows."""

    weights: Float32_2D
    biases: Float32_1D

    def decisions(self, features: Uint8_2D, windows: Int64_1D) -> Float32_1D:
        return np.asarray(np.einsum("ij,ij->i", features, self.weights[windows]) + self.biases[windows])


class Verifier(Record):
    words: Words
    by_parts: Rules
    by_tints: Rules | None
    """Apart, since they learn only from the photos in colour, and judge only those."""
    mirror: bool
    """Whether to average each hopeful candidate's verdict with that on its mirror image."""

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        count = len(self.by_parts.biases)
        for rules, length in ((self.by_parts, PART_FEATURES), (self.by_tints, TINT_FEATURES)):
            if rules and (rules.weights.shape, rules.biases.shape) != ((count, length), (count,)):
                raise ValueError(f"expected {length} weights and a bias for each window")
            if rules and not all((np.abs(values) < 1e6).all() for values in (rules.weights, rules.biases)):
                raise ValueError("weights and biases must be under a million")
        return self

    def verdicts(
        self, pyramid: Pyramid, places: Float64_2D, windows: Int64_1D, needed: Float64_1D, least: int
    ) -> Float64_1D:
        """What to add to the margins of `windows`, which cover the boxes `places` and come best first.

        It hears the first `least`, and goes on for as long as any of the last third heard gets the verdict `needed`.
        """
        colour_share = colourfulness(pyramid) if self.by_tints and pyramid.has_colour else 0

        def hear(rows: slice) -> Float32_1D:
            views, numbers = pyramid.views(places[rows], SIDE_PX, SIDE_PX), windows[rows]
            squares = squares_of(views)
            by_parts = self.by_parts.decisions(part_features(squares, self.words), numbers)
            verdicts = by_parts.copy()
            if self.by_tints:
                by_tints = self.by_tints.decisions(tint_features(squares), numbers) if colour_share else 0
                verdicts += colour_share * by_tints + (1 - colour_share) * _COLOURLESS_VERDICT
            if self.mirror and (hopeful := verdicts > needed[rows] - _MIRROR_SWAY).any():
                features = part_features(squares_of(views[hopeful, :, ::-1]), self.words)
                verdicts[hopeful] += (self.by_parts.decisions(features, numbers[hopeful]) - by_parts[hopeful]) / 2
            return verdicts

        verdicts, heard = np.full(len(places), _UNHEARD_VERDICT), 0
        while heard < len(places) and (not heard or (verdicts > needed)[2 * heard // 3 : heard].any()):
            stop = min(max(least, 3 * heard // 2 + 1), len(places))
            batches = [slice(start, min(start + _BATCH, stop)) for start in range(heard, stop, _BATCH)]
            verdicts[heard:stop], heard = np.concatenate(spread(hear, batches)), stop
        return verdicts


def colourfulness(pyramid: Pyramid) -> float:
    """From 0 for a grey or sepia image, whose tints say nothing of what it shows, to 1."""
    whole = np.array([[0, 0, pyramid.width, pyramid.height]], np.float64)
    pixels = pyramid.views(whole, _THUMBNAIL_PX, _THUMBNAIL_PX).reshape(-1, 3).astype(np.float64)
    tints, powers = pixels[:, ::2] - pixels[:, 1:2], np.vander(pixels.mean(axis=1) / 255, 4)
    unexplained = tints - powers @ np.linalg.lstsq(powers, tints)[0]
    return float(np.interp(unexplained.std(), (_MONOCHROME, _COLOURFUL), (0, 1)))
