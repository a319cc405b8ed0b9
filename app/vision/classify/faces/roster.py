"""Comparing a face with the people enrolled. All of it is worked out from their examples, and none of it is stored.

With `pixels` this is Turk and Pentland's (1991) method, but that the distances to a person and from face space are
joined in one cosine. With `texture`, the principal components of how each person varies are damped (Moghaddam, Wahid
and Pentland, 1998).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from app.vision.classify.faces.appearance import Face, FaceFeatures, described, reshaped
from app.vision.core.arrays import Array, Float32_1D, Float32_2D, Float64_2D, Uint8_2D
from app.vision.core.cpu import spread
from app.vision.core.options import Options
from app.vision.describe.keypoints import unit_rows
from app.vision.learn.classifiers.rule import sampled_pca, squared_norms
from app.vision.learn.pca import fit_pca

_MOST_VARIED, _VARIED_PER_PERSON, _DAMPED_AXES, _DAMPING_FLOOR = 150, 6, 400, 0.1
_USUAL_FACE_PEOPLE = 2
_RIVALS, _RIVALS_SHARE = 3, 0.7
_FOLDS, _MOST_TRIALS = 5, 500
_ENOUGH_PEOPLE = 20
_SHARE_OF_OWN_MARGIN = 0.65
_RESHAPED_FACES = 48
_SCORE_WIDTH = 0.2  # of the limit


class _Limits(NamedTuple):
    """Bounds on the margin that earns a name, from how near strangers come on public data."""

    least: float
    least_for_few: float
    most_for_few: float
    untried: float
    """For a few people with one photo each."""
    over_reshaped: float
    """The likest strangers' margin, over that of a reshaped face."""


_LIMITS = {"texture": _Limits(0.05, 0.2, 0.45, 0.35, 1.7), "pixels": _Limits(0.4, 0.55, 0.8, 0.7, 1.2)}


class Recognition(Options):
    features: FaceFeatures = "texture"
    """`pixels` gives the classical eigenfaces; `texture` copes far better with light, pose and strangers."""
    components: int = Field(80, ge=1, le=500)
    """Eigenfaces that `pixels` compares by and `describe/eigen` gives; raise it for many people."""
    drop: int = Field(0, ge=0, le=20)
    """`pixels`: leading eigenfaces to ignore as well; 3 takes out much of the lighting."""
    stranger_rate: float = Field(0.03, ge=0.001, le=0.5)
    """Share of strangers that may be given a name; raise it to name more of the known faces."""


class _Person(NamedTuple):
    portraits: Sequence[Uint8_2D]
    vectors: Float32_2D
    varied: Sequence[Float32_2D]
    """The variations of the first few."""


@dataclass(frozen=True)
class _Space:
    centre: Float32_1D
    axes: Float32_2D
    damping: Float32_1D
    """The share that is taken out along each axis."""

    def normals(self, vectors: Array) -> Float32_2D:
        """Damped twice, once for the face that each will meet, which then needs only its length."""
        return self._damped(unit_rows(self._damped(vectors - self.centre)))

    def cosines(self, vectors: Array, normals: Float32_2D) -> Array:
        centred = vectors - self.centre
        taken_out = np.square(centred @ self.axes.T) @ (self.damping * (2 - self.damping))
        return np.asarray(centred @ normals.T / np.sqrt((squared_norms(centred) - taken_out).clip(1e-6))[:, None])

    def _damped(self, centred: Array) -> Float32_2D:
        return np.asarray(centred - (centred @ self.axes.T * self.damping) @ self.axes)


@dataclass(frozen=True)
class _Comparer:
    space: _Space
    people: Float32_2D

    @classmethod
    def of(cls, people: Sequence[_Person], usual: Float32_1D, settings: Recognition) -> Self:
        means = np.stack([person.vectors.mean(axis=0) for person in people])
        # Leaning on the usual face gives a lone person something to differ from.
        centre = (means.sum(axis=0) + _USUAL_FACE_PEOPLE * usual) / (len(means) + _USUAL_FACE_PEOPLE)
        if settings.features == "pixels":
            faces = np.vstack([usual, *(person.vectors for person in people)])
            axes = sampled_pca(faces, settings.drop + settings.components).axes
            dropped = axes[: min(settings.drop, len(axes) // 2)]
            space = _Space(centre, dropped, np.ones(len(dropped), np.float32))
            return cls(space, space.normals(centre + (means - centre) @ axes.T @ axes))
        varied = [np.vstack(person.varied) for person in people if person.varied]
        pca = fit_pca(np.vstack([rows - rows.mean(axis=0) for rows in varied]), _DAMPED_AXES)
        floor = _DAMPING_FLOOR * pca.total_variance / sum(map(len, varied))
        space = _Space(centre, pca.axes, 1 - np.sqrt(floor / (floor + pca.variances)))
        return cls(space, space.normals(means))

    def margins(self, vectors: Array) -> Array:
        """The likeness to each person, less most of that to the likest others: a stranger is like several."""
        likeness = self.space.cosines(vectors, self.people)
        best = -np.sort(-np.pad(likeness.clip(0), ((0, 0), (0, _RIVALS))))[:, : _RIVALS + 1]
        others = best.sum(axis=1, keepdims=True) - np.maximum(likeness, best[:, -1:])
        return np.asarray(likeness - _RIVALS_SHARE * others / _RIVALS)


class Roster:
    def __init__(self, people: Sequence[Sequence[Face]], usual: Float32_1D, settings: Recognition) -> None:
        self._usual, self._settings = usual, settings
        self._people = _with_variations(people, settings.features)
        self._comparer = self._comparing(self._people)
        trust = min(max(len(people) - 2, 0) / (_ENOUGH_PEOPLE - 2), 1)
        from_strangers = self._limit_from_strangers() if trust else 0
        from_own_photos = max(self._limit_from_own_photos(), self._limit_from_reshaped()) if trust < 1 else 0
        self._limit = max(trust * from_strangers + (1 - trust) * from_own_photos, _LIMITS[settings.features].least)

    def scores(self, portraits: Sequence[Uint8_2D]) -> Float64_2D:
        """Shape (portraits, people). A half is as much as all but `stranger_rate` of strangers reach."""
        vectors = np.stack(spread(lambda each: described(each, self._settings.features), portraits))
        excess = self._comparer.margins(vectors).astype(np.float64) / self._limit - 1
        return np.asarray(1 / (1 + np.exp(-excess / _SCORE_WIDTH)))

    def _comparing(self, people: Sequence[_Person]) -> _Comparer:
        return _Comparer.of(people, self._usual, self._settings)

    def _limit_from_strangers(self) -> float:
        """Each person in turn plays the stranger, to a roster made without them."""
        folds, each = min(_FOLDS, len(self._people)), -(-_MOST_TRIALS // len(self._people))

        def best_margins(fold: int) -> Array:
            rest = self._comparing([person for index, person in enumerate(self._people) if index % folds != fold])
            strangers = self._people[fold::folds][: _MOST_TRIALS // folds]
            faces = [described(face, self._settings.features) for one in strangers for face in one.portraits[:each]]
            return np.asarray(rest.margins(np.stack(faces)).max(axis=1))

        margins, share = np.concatenate(spread(best_margins, range(folds))), 1 - self._settings.stranger_rate
        # A maximum has a Gumbel distribution, which reaches further than a few trials do.
        deviations = -(6**0.5) / np.pi * (np.euler_gamma + np.log(-np.log(share)))
        return float(margins.mean() + deviations * margins.std() * (1 + 3 / len(self._people)))

    def _limit_from_own_photos(self) -> float:
        """Too few people say little about strangers, so ask a face to do nearly as well as each one's last photo."""
        features = self._settings.features
        tried = [index for index, person in enumerate(self._people) if len(person.portraits) > 1]
        if not tried:
            return _LIMITS[features].untried
        rest = self._comparing([_without_last(person) for person in self._people])
        margins = rest.margins(np.stack([described(self._people[index].portraits[-1], features) for index in tried]))
        own = _SHARE_OF_OWN_MARGIN * float(np.median(margins[np.arange(len(tried)), tried]))
        return min(max(own, _LIMITS[features].least_for_few), _LIMITS[features].most_for_few)

    def _limit_from_reshaped(self) -> float:
        """A few people all share their camera and light, and so would a stranger. This is what that alone earns."""
        features, rng = self._settings.features, np.random.default_rng(0)
        turns = islice(cycle(self._people), _RESHAPED_FACES)
        faces = [reshaped(person.portraits[int(rng.integers(len(person.portraits)))], rng) for person in turns]
        margins = self._comparer.margins(np.stack([described(face, features) for face in faces]))
        return _LIMITS[features].over_reshaped * float(margins.max(axis=1).mean())


def _with_variations(people: Sequence[Sequence[Face]], features: FaceFeatures) -> list[_Person]:
    """A bounded number of portraits show how faces vary; people with the most photos show it best."""
    counts, left = [0] * len(people), _MOST_VARIED
    each = max(_VARIED_PER_PERSON, _MOST_VARIED // len(people))
    for index in sorted(range(len(people)), key=lambda index: -len(people[index])):
        counts[index] = min(len(people[index]), each, left)
        left -= counts[index]

    def varied(index: int) -> _Person:
        faces = people[index]
        variations = [face.variations(features) for face in faces[: counts[index]]]
        return _Person([face.portrait for face in faces], np.stack([face.vector for face in faces]), variations)

    return spread(varied, range(len(people)))


def _without_last(person: _Person) -> _Person:
    kept = max(1, len(person.portraits) - 1)
    return _Person(person.portraits[:kept], person.vectors[:kept], person.varied[:kept])
