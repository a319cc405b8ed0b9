"""Copies of an example as a search might meet it: between two steps and two scales, and a little changed."""

import math

import cv2
import numpy as np

from app.vision.core.arrays import Array, Float64_1D, Float64_2D, Pixels
from app.vision.core.images import as_grey, as_rgb
from app.vision.detect.sliding import Window
from app.vision.detect.training.learner import Recipe

GREY_SHARE = 0.08
"""Of the samples of a colour model, so that it works on grey images too."""
BLURRED_SHARE = 0.4
"""At the greatest `variation`."""

_CHANCES = 0.2, 0.3, 0.7, BLURRED_SHARE, 0.3
_MOST_MISFIT = 0.25
"""An object is stretched until the logarithm of its aspect ratio is this near to its window's."""


def placement(
    box: Float64_1D, window: Window, recipe: Recipe, variation: float, random: np.random.Generator
) -> Float64_2D:
    """A 2×3 matrix from a patch, which is the window with its border, to the photo."""
    x, y, width, height = box.tolist()
    slot = window.box
    right, down, zoom, stretch, kept, turn, shear = random.uniform(-1, 1, 7).tolist()
    across, upright = math.log(width / slot.width), math.log(height / slot.height)
    misfit = min(max(across - upright, -_MOST_MISFIT), _MOST_MISFIT) * min(1, kept + 1) + 0.2 * variation * stretch
    # The longer side is drawn more reliably, so the misfit goes mostly to the shorter one.
    to_width = slot.height**2 / (slot.width**2 + slot.height**2)
    zoom *= math.log(recipe.scale_factor) / 2
    scales = np.exp([across - to_width * misfit + zoom, upright + (1 - to_width) * misfit + zoom])
    angle = math.radians(greatest_turn_deg(window, variation)) * turn * abs(turn) ** 0.5
    turned = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    linear = turned @ np.array([[1, 0.15 * variation * shear / _elongation(window)], [0, 1]]) * scales
    centre = np.array([window.width + right * recipe.cell_px, window.height + down * recipe.cell_px]) / 2
    return np.column_stack([linear, (x + width / 2, y + height / 2) - linear @ (centre + recipe.border_px)])


def greatest_turn_deg(window: Window, variation: float) -> float:
    return 40 * variation / _elongation(window)


def _elongation(window: Window) -> float:
    return max(window.box.width / window.box.height, window.box.height / window.box.width)


def weathered(patch: Pixels, window: Window, variation: float, random: np.random.Generator) -> Pixels:
    """Perhaps turned aside, partly covered, relit, blurred or noisy."""
    turned, covered, relit, blurred, noisy = random.random(5) < variation * np.array(_CHANCES)
    if turned:
        right, down = random.choice([-1, 1]) * random.uniform(0.15, 0.45), random.uniform(-0.15, 0.15)
        patch = _turned_aside(patch, window, variation * right, variation * down)
    if patch.ndim == 3 and random.random() < GREY_SHARE:
        patch = as_rgb(as_grey(patch))
    if not (covered or relit or blurred or noisy):
        return patch
    values: Array = patch.astype(np.float32)
    size, object_size = np.array(patch.shape[1::-1]), np.array([window.box.width, window.box.height])
    if covered:
        direction = random.uniform(0, 2 * np.pi)
        centre = size / 2 + object_size * random.uniform(0.35, 0.7) * (np.cos(direction), np.sin(direction))
        outline = tuple(centre), tuple(object_size * random.uniform(0.3, 0.9, 2)), random.uniform(0, 180)
        cv2.ellipse(values, outline, (random.uniform(0, 255),) * 3, cv2.FILLED)
    if relit:
        light = cv2.resize(np.exp(random.normal(-0.2, 0.45 * variation, (3, 3))), tuple(size)).astype(np.float32)
        values = 255 * (values / 255) ** math.exp(random.normal(0, 0.4 * variation))
        values = values * (light[..., None] if patch.ndim == 3 else light) + random.uniform(0, 30 * variation)
    if blurred:
        values = cv2.GaussianBlur(values, (0, 0), random.uniform(0.4, 1.1))
    if noisy:
        values += random.standard_normal(values.shape, np.float32) * random.uniform(1, 6)
    return np.asarray(values.clip(0, 255).round(), np.uint8)


def _turned_aside(patch: Pixels, window: Window, right: float, down: float) -> Pixels:
    """As if the object were rounded and seen from one side: its middle slides by these shares of its size."""
    height, width = patch.shape[:2]
    y, x = np.indices((height, width), np.float32)
    off_centre = ((x - width / 2) / window.box.width) ** 2 + 0.6 * ((y - height / 2) / window.box.height) ** 2
    nearness = (1 - 2.2 * off_centre).clip(0) - 0.45
    from_x = x - np.float32(right * window.box.width) * nearness
    from_y = y - np.float32(down * window.box.height) * nearness
    return cv2.remap(patch, from_x, from_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
