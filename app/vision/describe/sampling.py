"""Drawing descriptors evenly from a dataset, to learn from."""

from collections.abc import Callable, Sequence

import numpy as np

from app.vision.core.arrays import Array, Uint8_2D
from app.vision.core.errors import InputError
from app.vision.core.images import shrunk_to
from app.vision.core.model import Progress
from app.vision.core.photos import Photo

_MOST_PHOTOS = 1000
_LONGEST_PX = 640


def sample_descriptors(
    photos: Sequence[Photo], describe: Callable[[Uint8_2D], Array], most: int, least: int, seed: int, progress: Progress
) -> Array:
    """Rows from one photo after another, in a random order, so that the first rows can be held out."""
    rng = np.random.default_rng(seed)
    chosen = [photos[position] for position in rng.permutation(len(photos))[:_MOST_PHOTOS]]
    parts = []
    for done, photo in enumerate(chosen):
        progress(0.8 * done / len(chosen), "Describing the images")
        grey = shrunk_to(photo.read(False, min(1, _LONGEST_PX / max(photo.width, photo.height))), _LONGEST_PX)
        parts.append(rng.permutation(describe(grey))[: most // len(chosen)].copy())
    if (count := sum(map(len, parts))) < least:
        raise InputError(f"The images have {count} keypoints and {least} are needed; add more, or more detailed ones.")
    return np.concatenate(parts)
