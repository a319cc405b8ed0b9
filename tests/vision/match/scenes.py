"""Scenes with known answers, for template matching."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from app.vision.core.images import Cutout
from app.vision.match.template import TemplateOptions, find_templates

ANY_ANGLE = {"min_angle": -180, "max_angle": 180}


def find(image, pixels, mask=None, **options):
    return find_templates(image, [Cutout("part", pixels, mask)], TemplateOptions(**options)).matches


def places(matches):
    return sorted((round(match.box.x), round(match.box.y)) for match in matches)


def texture(width, height, seed=0, blur_px=2.0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(height, width)), (0, 0), blur_px)
    return (128 + 45 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def pasted(background, *items):
    """Each item is (pixels, x, y), or (pixels, x, y, alpha). It may hang over the frame."""
    page = Image.fromarray(background)
    for pixels, x, y, *alpha in items:
        page.paste(Image.fromarray(pixels), (x, y), *map(Image.fromarray, alpha))
    return np.array(page)


def planted(background, pixels, x, y, angle=0.0, scale=1.0):
    """With the middle of `pixels` at (x, y)."""
    middle = (np.array(pixels.shape[1::-1]) - 1) / 2
    warp = cv2.getRotationMatrix2D(tuple(middle), angle, scale)
    warp[:, 2] += (x, y) - middle
    size = background.shape[1::-1]
    moved = cv2.warpAffine(pixels, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.dilate(cv2.warpAffine(np.ones_like(pixels), warp, size), np.ones((3, 3)))
    return np.where(covered, moved, background)


def white(width=400, height=240):
    return np.full((height, width, 3), 255, np.uint8)


def button(colour, caption="Submit"):
    image = Image.new("RGB", (96, 30), "white")
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((1, 1, 94, 28), 5, fill=colour)
    draw.text((48, 15), caption, fill="white", font_size=13, anchor="mm")
    return np.array(image)


def page_of_words(width=480, height=320):
    """Text with strokes of one pixel and no smoothing."""
    page, rng = Image.new("L", (width, height), 255), np.random.default_rng(1)
    draw = ImageDraw.Draw(page)
    draw.fontmode = "1"
    for y in range(4, height - 14, 17):
        for x in range(4, width - 50, 59):
            draw.text((x + rng.integers(9), y), rng.choice(["open", "close", "total", "1024", "view"]), 0, font_size=12)
    return np.array(page)
