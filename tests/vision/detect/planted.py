"""Photos with a planted object: a light card with two dark spots over a dark bar."""

import cv2
import numpy as np

from app.vision.core.photos import Photo


def card_scene(seed, boxes):
    rng = np.random.default_rng(seed)
    image = (128 + 260 * cv2.GaussianBlur(rng.normal(0, 1, (120, 160)), (0, 0), 2)).clip(0, 255).astype(np.uint8)
    card = np.full((16, 16), 210, np.uint8)
    card[3:7, 3:6] = card[3:7, 10:13] = card[10:13, 4:12] = 40
    for x, y, side, _ in boxes:
        image[y : y + side, x : x + side] = cv2.resize(card, (side, side))
    return image


def card_photos(count=14):
    photos = []
    for seed in range(count):
        side = 26 + seed
        boxes = np.array([[10 + 2 * seed, 60 - 3 * seed, side, side], [110 - seed, 20 + 4 * seed, side, side]])
        image = card_scene(seed, boxes)
        read = lambda colour, scale, image=image: image  # noqa: E731
        photos.append(Photo(f"{seed:02}", 160, 120, read, boxes=boxes.astype(float), box_labels=("card",) * 2))
    return photos
