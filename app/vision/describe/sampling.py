"""Drawing descriptors evenly from a dataset, to learn from."""

from collections.abc import Callable, Sequence

import numpy as np

from app.vision.core.arrays import Array, Uint8_2D
from app.vision.core.cpu import spread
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
    chosen = np.random.default_rng(seed).permutation(len(photos))[:_MOST_PHOTOS].tolist()

    def sample(turn: int) -> Array:
        progress(0.8 * turn / len(chosen), "Describing the images")
        photo = photos[chosen[turn]]
        rows = describe(shrunk_to(photo.read(False, min(1, _LONGEST_PX / max(photo.width, photo.height))), _LONGEST_PX))
        return np.asarray(rows[np.random.default_rng([seed, turn]).permutation(len(rows))[: most // len(chosen)]])

    parts = spread(sample, range(len(chosen)))
    if (count := sum(map(len, parts))) < least:
        raise InputError(f"The images have {count} keypoints and {least} are needed; add more, or more detailed ones.")
    return np.concatenate(parts)
