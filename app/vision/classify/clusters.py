"""Grouping unlabelled images: k-means on the leading principal components of their features.

The number of groups, unless given, is the one with the best silhouette (Rousseeuw, 1987).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field, JsonValue

from app.vision.classify.categories import ImageClassifier, classifier_of
from app.vision.classify.features import FeatureOptions, encoded
from app.vision.core.arrays import Array, Float32_2D, Int32_1D, Pixels
from app.vision.core.cpu import spread
from app.vision.core.errors import InputError
from app.vision.core.model import Progress, Trained
from app.vision.core.mosaic import mosaic
from app.vision.core.photos import Photo
from app.vision.describe.keypoints import unit_rows
from app.vision.describe.whole.codebook import Codebook
from app.vision.describe.whole.encoder import part_of
from app.vision.learn.classifiers.rule import RuleOptions, sampled_pca, squared_distances
from app.vision.learn.kmeans import kmeans

_COMPONENTS, _RESTARTS = 24, 8
_MOST_TRIED, _MOST_FOR_SILHOUETTE = 20, 2000


class Clusters(ImageClassifier):
    """A classifier whose classes are the groups found."""

    def picture(self) -> Pixels:
        return mosaic(self.means)


class ClustersOptions(FeatureOptions):
    clusters: int | None = Field(None, ge=2, le=1000)
    """How many groups to make. Default: the number, up to 20, that separates them best."""


def train_clusters(
    photos: Sequence[Photo], options: ClustersOptions, progress: Progress, codebook: Codebook | None
) -> Trained:
    """Group unlabelled images by their looks. The card lists each group, and `classify/image` sorts new images."""
    if len(photos) < (options.clusters or 2):
        raise InputError(f"{len(photos)} images can't make {options.clusters or 2} groups; send more.")
    encoder, vectors = encoded(photos, options, codebook, part_of(progress, 0, 0.7))
    progress(0.7, "Clustering")
    space = sampled_pca(vectors, max(_COMPONENTS, options.clusters or 0))
    if not len(space.axes):
        raise InputError("These features are the same for every image; choose others, or check the images.")
    points = unit_rows(space.project(vectors))
    counts = [options.clusters] if options.clusters else range(2, max(2, min(_MOST_TRIED, len(photos) // 2)) + 1)
    groupings = spread(lambda count: _grouping(points, count, options.seed), counts)
    silhouette, groups = max(((_silhouette(points, each), each) for each in groupings), key=lambda pair: pair[0])

    ranks = np.argsort(-np.bincount(groups), kind="stable").argsort() + 1
    named = [
        replace(photo, label=f"cluster-{ranks[group]:0{len(str(len(ranks)))}}")
        for photo, group in zip(photos, groups, strict=True)
    ]
    model, _ = classifier_of(named, encoder, vectors, RuleOptions(classifier="linear"))
    members: JsonValue = {label: [photo.name for photo in named if photo.label == label] for label in model.classes}
    return Trained(Clusters(**dict(model)), {"silhouette": silhouette}, data={"clusters": members})


def _grouping(points: Float32_2D, count: int, seed: int) -> Int32_1D:
    tries = (kmeans(points, count, seed + restart) for restart in range(_RESTARTS))
    return min(tries, key=lambda clustering: clustering.distortion).labels


def _silhouette(points: Float32_2D, groups: Array) -> float:
    """From -1 to 1: how much nearer each point is to its own group than to the next."""
    step = -(-len(points) // _MOST_FOR_SILHOUETTE)
    is_member = np.equal.outer(groups[::step], np.unique(groups[::step]))
    sums, sizes = np.sqrt(squared_distances(points[::step], points[::step])) @ is_member, is_member.sum(axis=0)
    fellows = is_member @ sizes - 1
    within, between = sums[is_member] / fellows.clip(1), np.where(is_member, 1e9, sums / sizes).min(axis=1)
    return float(np.mean((between - within) / np.maximum(between, within).clip(1e-12) * (fellows > 0)))
