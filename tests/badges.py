"""Cluttered scenes with badges at known places, for training and testing detectors."""

import cv2
import numpy as np

from app.vision.core.geometry import overlaps
from app.vision.core.photos import Photo


def badge(letter, width, height, colour=(235, 235, 235)):
    face = np.full((96, 96, 3), colour, np.uint8)
    cv2.rectangle(face, (3, 3), (92, 92), (20, 20, 20), 8)
    strokes = {"F": [(30, 78), (30, 22), (72, 22), (30, 22), (30, 50), (60, 50)], "V": [(22, 22), (48, 76), (74, 22)]}
    cv2.polylines(face, [np.array(strokes[letter.upper()])], False, (20, 20, 20), 11)
    return cv2.resize(face[:, ::-1] if letter.islower() else face, (width, height), interpolation=cv2.INTER_AREA)


def clutter(seed, width=200, height=150):
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.integers(40, 220, (4, 5, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    for x, y, right, down, *colour in rng.integers(0, (width, height, 50, 50, 255, 255, 255), (20, 7)).tolist():
        cv2.line(image, (x, y), (x + right - 25, y + down - 25), colour, 3)
        cv2.circle(image, (width - x, y), right // 3, colour[::-1], 2)
    return image


def scene(seed, placed, size=(200, 150)):
    """`placed` has rows of a letter (lower case is mirrored), x, y, width, height and perhaps a colour."""
    image = clutter(seed, *size)
    for letter, x, y, width, height, *colour in placed:
        image[y : y + height, x : x + width] = badge(letter, width, height, *colour)
    return image


def photo(image, placed=(), name="photo", **fields):
    def read(colour, _scale):
        return image if colour or image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)

    boxes = np.array([row[1:5] for row in placed], float).reshape(-1, 4)
    labels = tuple(row[0] for row in placed)
    return Photo(name, *image.shape[1::-1], read, **{"boxes": boxes, "box_labels": labels} | fields)


def layout(seed, letters):
    """One badge for each letter, side by side."""
    rng = np.random.default_rng(seed)
    sides = rng.integers(32, 56, len(letters)).tolist()
    return [
        (letter, 100 * place + int(rng.integers(40)), int(rng.integers(90)), side, side)
        for place, (letter, side) in enumerate(zip(letters, sides, strict=True))
    ]


def photos(letters="F", count=14):
    return [photo(scene(n, layout(n, letters)), layout(n, letters), f"{n:02}.png") for n in range(count)]


def finds(detections, placed, least_overlap=0.6):
    """Whether the detections are exactly the placed badges."""
    found = np.array([each.box.row for each in detections]).reshape(-1, 4)
    same = overlaps(found, np.array([row[1:5] for row in placed], float)) > least_overlap
    same &= np.equal.outer(np.array([each.label for each in detections], str), [row[0] for row in placed])
    return len(found) == len(placed) and same.any(axis=0).all()


def quietly(*_):
    """A progress callback."""
