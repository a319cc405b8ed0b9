"""Comparing a face with the people enrolled. All of it is worked out from their examples, and none of it is stored.

With `pixels` this is Turk and Pentland's (1991) method, but that the distances to a person and from face space are
joined in one cosine. With `texture`, the ways in which each person varies are damped (Moghaddam, Wahid and Pentland,
1998).
"""

from collections.abc import Sequence
from itertools import compress
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from pydantic import Field

from app.vision.classify.faces.appearance import Face, FaceFeatures, described
from app.vision.classify.faces.damping import Cosines, Damping
from app.vision.core.arrays import Array, Bool_1D, Float32_1D, Float32_2D, Float64_2D, Int64_1D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.options import Options
from app.vision.learn.classifiers.rule import squared_norms
from app.vision.learn.pca import fit_pca

_MOST_VARIED, _VARIED_PER_PERSON, _DAMPING_FLOOR, _DROPPING_FLOOR = 150, 6, 0.1, 1e-4
_MOST_FOR_FACE_SPACE = 1000
_MOST_SHARED_BY_ONE = 0.9
_STUDIO_SHARES = (0.1, 0.3)
"""Of a face's own energy: what all the faces have in common, in everyday photos and under one camera and light."""
_RIVALS, _RIVALS_SHARE = 3, 0.7
_FOLDS, _MOST_TRIALS = 5, 500
_ENOUGH_PEOPLE = 20
_SCORE_WIDTH = 0.2  # of the limit


class _Norms(NamedTuple):
    """What is usual for one kind of features, on public data."""

    own_energy: float
    """The squared distance of a face in an everyday photo from the usual face."""
    stranger_spreads: tuple[float, float]
    """The deviation of strangers' margins against a few people, at each of `_STUDIO_SHARES`."""
    least_limit: float


_NORMS = {"texture": _Norms(0.39, (0.11, 0.175), 0.05), "pixels": _Norms(0.8, (0.28, 0.39), 0.4)}


class Recognition(Options):
    features: FaceFeatures = "texture"
    """`pixels` gives the classical eigenfaces; `texture` copes far better with light, pose and strangers."""
    components: int = Field(80, ge=1, le=500)
    """Eigenfaces that `pixels` compares by and `describe/eigen` gives; raise it for many people."""
    drop: int = Field(0, ge=0, le=20)
    """`pixels`: leading eigenfaces to ignore as well; 3 takes out much of the lighting."""
    stranger_rate: float = Field(0.03, ge=0.001, le=0.5)
    """Share of strangers that may be given a name; raise it to name more of the known faces."""


class _Comparer(NamedTuple):
    centre: Float32_1D
    people: Cosines

    def margins(self, vectors: Float32_2D) -> Array:
        """The likeness to each person, less most of that to the likest others: a stranger is like several."""
        likeness = self.people.of(vectors - self.centre)
        best = np.sort(np.hstack([likeness.clip(0), np.zeros((len(vectors), _RIVALS))]))[:, -_RIVALS - 1 :]
        others = best.sum(axis=1, keepdims=True) - np.maximum(likeness, best[:, :1])
        return np.asarray(likeness - _RIVALS_SHARE * others / _RIVALS)


class Roster:
    def __init__(self, people: Sequence[Sequence[Face]], usual: Float32_1D, settings: Recognition) -> None:
        self._people, self._usual, self._settings, self._norms = people, usual, settings, _NORMS[settings.features]
        self._offsets, self._energies = np.empty((len(people), len(usual)), np.float32), np.empty(len(people))
        for person, faces in enumerate(people):
            offsets = np.stack([face.vector for face in faces]) - usual
            self._offsets[person], self._energies[person] = offsets.mean(axis=0), squared_norms(offsets).mean()
        if settings.features == "texture":
            self._variation, self._varied_by = _variation(people)
        self._comparer = self._comparing(np.ones(len(people), bool))
        trust = min(max(len(people) - 2, 0) / (_ENOUGH_PEOPLE - 2), 1)
        usual_limit = self._usual_limit() if trust < 1 else 0
        own_limit = self._limit_from_strangers() if trust else 0
        self._limit = max(trust * own_limit + (1 - trust) * usual_limit, self._norms.least_limit)

    def scores(self, portraits: Sequence[Uint8_2D]) -> Float64_2D:
        """Shape (portraits, people). A half is as much as all but `stranger_rate` of strangers reach."""
        excess = self._comparer.margins(self._described(portraits)) / self._limit - 1
        return np.asarray(1 / (1 + np.exp(-excess / _SCORE_WIDTH)))

    def _described(self, portraits: Sequence[Uint8_2D]) -> Float32_2D:
        return np.stack(spread(lambda each: described(each, self._settings.features), portraits))

    def _comparing(self, chosen: Bool_1D) -> _Comparer:
        """With just some of the people, as if the rest had never been enrolled."""
        offsets, settings = self._offsets[chosen], self._settings
        mean, most = offsets.mean(axis=0), 1 if len(offsets) > 1 else _MOST_SHARED_BY_ONE
        shared = mean * min(self._shared_energy(chosen) / (float(mean @ mean) + 1e-12), most)
        offsets -= shared
        if settings.features == "texture":
            return _Comparer(self._usual + shared, Cosines(offsets, self._variation.without(~chosen[self._varied_by])))
        faces = [face.vector for person in compress(self._people, chosen) for face in person]
        faces = [self._usual, *faces[:: -(-len(faces) // _MOST_FOR_FACE_SPACE)]]
        axes = fit_pca(np.stack(faces), settings.drop + settings.components).axes
        dropped = Damping.of(axes[: min(settings.drop, len(axes) // 2)], _DROPPING_FLOOR)
        return _Comparer(self._usual + shared, Cosines(offsets @ axes.T @ axes, dropped))

    def _shared_energy(self, chosen: Bool_1D) -> float:
        """How much of these people's offsets from the usual face is their camera, light and cropping.

        A stranger would have that too, so it is taken away. It shows in what two people have in common, and in being
        further from the usual face than faces are (the shrinkage of James and Stein, 1961), even for one person.
        """
        offsets = self._offsets[chosen]
        pairs = max(len(offsets) * (len(offsets) - 1), 1)
        in_common = (squared_norms(offsets.sum(axis=0)) - squared_norms(offsets).sum()) / pairs
        return max(float(in_common), float(self._energies[chosen].mean()) - self._norms.own_energy, 0)

    def _usual_limit(self) -> float:
        """For people too few to say much about strangers. One is too few even to say where the photos are from."""
        everyone = np.ones(len(self._people), bool)
        share = self._shared_energy(everyone) / self._norms.own_energy if len(everyone) > 1 else 1
        deviation = float(np.interp(share, _STUDIO_SHARES, self._norms.stranger_spreads))
        return deviation * NormalDist().inv_cdf(1 - self._settings.stranger_rate)

    def _limit_from_strangers(self) -> float:
        """Each person in turn plays the stranger, to a roster made without them."""
        folds, each = min(_FOLDS, len(self._people)), -(-_MOST_TRIALS // len(self._people))

        def best_margins(fold: int) -> Array:
            rest = self._comparing(np.arange(len(self._people)) % folds != fold)
            strangers = self._people[fold::folds][: _MOST_TRIALS // folds]
            faces = self._described([face.portrait for person in strangers for face in person[:each]])
            return np.asarray(rest.margins(faces).max(axis=1))

        margins, share = np.concatenate(spread(best_margins, range(folds))), 1 - self._settings.stranger_rate
        # A maximum has a Gumbel distribution, which reaches further than a few trials do.
        deviations = -(6**0.5) / np.pi * (np.euler_gamma + np.log(-np.log(share)))
        caution = 1 + 2 / len(self._people) + 5 / len(margins)
        return float(margins.mean() + caution * deviations * margins.std())


def _variation(people: Sequence[Sequence[Face]]) -> tuple[Damping, Int64_1D]:
    """How faces vary, from a bounded number of them, and whose each row is. People with most photos show it best."""
    chosen, left = {}, _MOST_VARIED
    each = max(_VARIED_PER_PERSON, _MOST_VARIED // len(people))
    for person in sorted(range(len(people)), key=lambda person: -len(people[person])):
        if faces := people[person][: min(each, left)]:
            chosen[person], left = faces, left - len(faces)
    varied = spread(lambda faces: np.vstack([face.variations for face in faces]), chosen.values())
    deviations = np.vstack([rows - rows.mean(axis=0) for rows in varied])
    return Damping.of(deviations, _DAMPING_FLOOR), np.repeat(list(chosen), [len(rows) for rows in varied])
