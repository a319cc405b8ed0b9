"""Recognising one flat object among thousands: a shortlist by visual words, verified geometrically (Philbin, 2007)."""

from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import JsonValue, PrivateAttr

from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.images import as_grey
from app.vision.core.model import Collection, Example
from app.vision.core.options import Threshold
from app.vision.core.records import Record
from app.vision.describe.keypoints import Features
from app.vision.match.gallery.vocabulary import Vocabulary, packed, unpacked
from app.vision.match.gallery.word_index import MOST_ITEM_KEYPOINTS, Item, WordIndex
from app.vision.match.keypoints.search import Scales, Search, SearchOptions, check_findable, described, scale_for
from app.vision.match.keypoints.sightings import KeypointMatch, Target
from app.vision.match.keypoints.template import root_sift
from app.vision.match.keypoints.warps import Warp, scaling

ENOUGH_PX = 1600
"""A photo's longer side need be no longer."""

_ITEM_PIXELS, _QUICK_PIXELS, _FINE_PIXELS = 200_000, 400_000, 1_600_000
_PROBE_DEPTH = 3
_SPARE_CANDIDATES = 20


class Gallery(Collection[Item]):
    vocabulary: Vocabulary
    """Its own copy, since its items mean nothing under any other."""
    _examples: Sequence[Example[Item]] = PrivateAttr(())
    _index: WordIndex = PrivateAttr(default_factory=lambda: WordIndex.of([]))

    @property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self._examples})

    def features_of(self, image: Pixels) -> Item:
        return self.item_of(as_grey(image), image.shape[1], image.shape[0])

    def item_of(self, grey: Uint8_2D, width: int, height: int) -> Item:
        """`grey` may be a reduced copy of the picture, which is `width` by `height`."""
        picture = Warp(grey, scaling(width / grey.shape[1], height / grey.shape[0]))
        features = described(picture.scaled(scale_for(grey.size, _ITEM_PIXELS)), self.extract, MOST_ITEM_KEYPOINTS)
        check_findable("picture", grey, [_target(0, width, height, features)], self.extract)
        words, signatures = (codes.ravel() for codes in self.vocabulary.codes(features.descriptors, 1))
        return Item(
            width=width,
            height=height,
            keypoints=features.keypoints,
            descriptors=packed(features.descriptors),
            words=words,
            signatures=signatures,
        )

    def holding(self, examples: Sequence[Example[Item]]) -> Self:
        copy = self.model_copy()
        copy._examples, copy._index = examples, WordIndex.of([example.features for example in examples], self._index)
        return copy

    def example(self, target: Target) -> Example[Item]:
        return self._examples[target.key]

    def extract(self, grey: Uint8_2D, limit: int) -> Features:
        keypoints, descriptors = root_sift(grey, limit)
        return Features(keypoints, self.vocabulary.shortened(descriptors))

    def shortlist(self, seen: Features, length: int) -> Iterator[Target]:
        codes = self.vocabulary.codes(seen.descriptors, _PROBE_DEPTH)
        for position in self._index.ranked(codes, seen.keypoints)[:length].tolist():
            item = self._examples[position].features
            yield _target(position, item.width, item.height, Features(item.keypoints, unpacked(item.descriptors)))


def _target(position: int, width: int, height: int, features: Features) -> Target:
    return Target(position, width, height, scale_for(width * height, _ITEM_PIXELS), features)


class GalleryOptions(SearchOptions):
    threshold: Threshold = 0.35  # items of one catalogue often share a logo or a banner


class GalleryMatch(KeypointMatch):
    id: str
    label: str
    metadata: JsonValue


class GalleryMatches(Record):
    matches: list[GalleryMatch]
    """One for each object in the image."""


def match_gallery(image: Uint8_2D, model: Gallery, options: GalleryOptions) -> GalleryMatches:
    """Say which of a gallery's covers, labels, signs or paintings the image shows, and exactly where."""
    length = options.limit + _SPARE_CANDIDATES
    search = Search(Warp(image), model.extract, lambda seen, _: model.shortlist(seen, length), options, has_rivals=True)
    scales = Scales(quick=scale_for(image.size, _QUICK_PIXELS), fine=scale_for(image.size, _FINE_PIXELS))
    matches = []
    for sighting in search.run(scales):
        example = model.example(sighting.target)
        matches.append(GalleryMatch(id=example.id, label=example.label, metadata=example.metadata, **sighting.fields()))
    return GalleryMatches(matches=matches)
