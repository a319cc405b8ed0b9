"""Images whose classes are known."""

import cv2
import numpy as np
from skimage import data

from app.vision.core.images import as_grey
from app.vision.core.photos import Photo

LABELS = ("bars", "discs", "grid")


def no_progress(share, message):
    assert 0 <= share <= 1


def photo(image, label="", name=""):
    return Photo(name, *image.shape[1::-1], lambda colour, scale: image if colour else as_grey(image), label)


def pattern(label, seed):
    """Each label has its own figure and tint; size, place and noise vary."""
    rng = np.random.default_rng([seed, *label.encode()])
    y, x = np.indices((64, 64)) + rng.uniform(-1, 1, (2, 1, 1))
    figure, tint = {
        "bars": (np.sin(x / 2.5) > 0, (1, 0.5, 0.4)),
        "discs": (np.hypot(x % 32 - 16, y % 32 - 16) < 10, (0.4, 1, 0.5)),
        "grid": (np.sin((x + y) / 4) * np.sin((x - y) / 4) > 0, (0.5, 0.4, 1)),
    }[label]
    image = (60 + 150 * figure[..., None]) * np.multiply(tint, rng.uniform(0.9, 1.1)) + rng.normal(0, 4, (64, 64, 1))
    return cv2.resize(image.clip(0, 255).astype(np.uint8), rng.integers(60, 110, 2).tolist())


def patterns(counts, first_seed=0):
    return [
        photo(pattern(label, seed), label, f"{label}/{seed}.png")
        for label, count in zip(LABELS, counts, strict=False)
        for seed in range(first_seed, first_seed + count)
    ]


def turned(image, angle_deg, scale=1.0, shift=(0, 0)):
    matrix = cv2.getRotationMatrix2D(((image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2), angle_deg, scale)
    matrix[:, 2] += shift
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def face_of(person, seed):
    """One of scikit-image's small LFW faces, moved, relit and made noisy."""
    rng = np.random.default_rng([person, seed])
    face = cv2.resize(data.lfw_subset()[person], (80, 96), interpolation=cv2.INTER_CUBIC) * 200 + 20
    face = turned(face, rng.uniform(-4, 4), rng.uniform(0.97, 1.03), rng.uniform(-1.5, 1.5, 2))
    lit = face * np.linspace(*rng.uniform(0.8, 1.1, 2), 80) + rng.normal(0, 1, face.shape)
    return lit.clip(0, 255).astype(np.uint8)
