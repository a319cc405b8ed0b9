"""Grey pictures of shapes whose places are known to a fraction of a pixel."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

_FINER = 8

BOX_POINTS = [[x, y, z] for x in (0, 4) for y in (0, 2.5) for z in (0, 1.5)]
BOX_EDGES = [[first, first | bit] for first in range(8) for bit in (1, 2, 4) if not first & bit]


def blank(width=320, height=240, level=60):
    return np.full((height, width), float(level))


def paint(picture, polygon, level):
    """Fill a polygon, with each pixel as grey as the share of it that is covered."""
    polygon = np.asarray(polygon, float)
    start = np.floor(polygon.min(axis=0)).astype(int).clip(1) - 1
    part = picture[start[1] : int(polygon[:, 1].max()) + 3, start[0] : int(polygon[:, 0].max()) + 3]
    fine = np.zeros(np.multiply(part.shape, _FINER), np.uint8)
    cv2.fillPoly(fine, [np.int32(((polygon - start + 0.5) * _FINER - 0.5) * 16)], 255, shift=4)
    part += (level - part) * cv2.resize(fine, part.shape[::-1], interpolation=cv2.INTER_AREA) / 255
    return picture


def disc(x, y, radius):
    angles = np.linspace(0, 2 * np.pi, 180)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def stroke(start, end, width):
    way = np.subtract(end, start) / np.hypot(*np.subtract(end, start))
    side = np.array([-way[1], way[0]]) * width / 2
    return np.array([start + side, end + side, end - side, start - side])


def posed(polygon, x, y, angle_deg=0, scale=1):
    cos, sin = scale * np.cos(np.radians(angle_deg)), scale * np.sin(np.radians(angle_deg))
    return np.asarray(polygon) @ [[cos, -sin], [sin, cos]] + np.array([x, y])


def photographed(picture, noise=3, blur=0):
    picture = cv2.GaussianBlur(picture, (0, 0), blur) if blur else picture
    return np.rint(picture + np.random.default_rng(0).normal(0, noise, picture.shape)).clip(0, 255).astype(np.uint8)


def paint_box(picture, angles_deg, scale, x, y):
    """The solid of `BOX_POINTS`, shaded. Gives its rotation and where its corners are seen."""
    rotation = Rotation.from_euler("xyz", angles_deg, degrees=True).as_matrix()
    seen = scale * np.array(BOX_POINTS) @ rotation[:2].T + (x, y)
    for axis, level in enumerate((240, 180, 120)):
        is_far_side = rotation[2, axis] < 0
        face = [corner for corner in range(8) if bool(corner & 4 >> axis) == is_far_side]
        paint(picture, seen[[face[0], face[1], face[3], face[2]]], level)
    return rotation, seen
