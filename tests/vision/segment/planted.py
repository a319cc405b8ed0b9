"""Scenes whose regions are known."""

import cv2
import numpy as np

COLOURS = np.array([(205, 200, 190), (200, 40, 40), (30, 140, 60), (40, 60, 180)], np.uint8)


def shapes(width=300, noise=4):
    """A disc, a rectangle and a triangle on a plain ground, and their labels."""
    unit = width / 100
    labels = np.zeros((round(75 * unit), width), np.uint8)
    cv2.circle(labels, (round(25 * unit), round(25 * unit)), round(15 * unit), 1, cv2.FILLED)
    labels[round(11 * unit) : round(34 * unit), round(55 * unit) : round(91 * unit)] = 2
    cv2.fillPoly(labels, [np.int32(np.array([(30, 68), (80, 66), (52, 42)]) * unit)], 3)
    return noisy(COLOURS[labels], noise), labels


def noisy(image, sigma):
    grain = np.random.default_rng(0).standard_normal(image.shape, np.float32) * sigma
    return (image + grain).clip(0, 255).astype(np.uint8)


def overlaps(found, truth):
    """For each true region, its best intersection over union with a found one."""
    table = np.bincount(
        truth.ravel() * np.int64(found.max() + 1) + found.ravel(),
        minlength=(int(truth.max()) + 1) * (int(found.max()) + 1),
    )
    table = table.reshape(truth.max() + 1, -1)
    table = table[table.any(axis=1)]
    return (table / (table.sum(axis=1)[:, None] + table.sum(axis=0) - table)).max(axis=1)
