"""Where a soft cascade's trees look, channel by channel."""

import cv2
import numpy as np

from app.vision.core.arrays import Array, Uint8_3D
from app.vision.describe.channels import CELL_PX, CHANNEL_NAMES, RECTANGLE_CELLS, plane_count
from app.vision.detect.sliding import Window
from app.vision.detect.soft_cascade import NODES, Forest, SoftCascade

_MAP_PX, _CAPTION_PX, _GAP_PX = 150, 22, 4
_MOST_ROWS = 12


def attention_picture(model: SoftCascade) -> Uint8_3D:
    """A row for each window, and in it a heat map for each channel, with the object's box drawn in."""
    channels = plane_count(model.search.colour) // len(RECTANGLE_CELLS)
    rows = []
    for window, forest in zip(model.windows[:_MOST_ROWS], model.forests, strict=False):
        heat = _attention(forest, window, channels)
        heat = np.rint(255 * np.sqrt(heat / max(heat.max(), 1e-9))).astype(np.uint8)
        rows.append(
            np.hstack([_captioned(each, window, name) for each, name in zip(heat, CHANNEL_NAMES, strict=False)])
        )
    return np.vstack(rows)


def _attention(forest: Forest, window: Window, channels: int) -> Array:
    """Each node counts by the spread of its tree's votes, and half as much as its parent."""
    depths = np.log2(np.arange(NODES) + 1).astype(int).repeat(2)
    weights = forest.votes.std(axis=1)[:, None] / 2**depths
    corners = np.zeros((1 + len(RECTANGLE_CELLS) * channels, window.height // CELL_PX, window.width // CELL_PX))
    np.add.at(corners, tuple(forest.places.reshape(-1, 3).T), weights.ravel())
    heat = np.zeros((channels, *corners.shape[1:]))
    for index, plane in enumerate(corners[1:]):
        side = RECTANGLE_CELLS[index // channels]
        heat[index % channels] += cv2.blur(plane, (side, side), None, (side - 1, side - 1), cv2.BORDER_CONSTANT)
    return heat.clip(0)


def _captioned(heat: Array, window: Window, name: str) -> Uint8_3D:
    zoom = _MAP_PX / max(window.width, window.height)
    enlarged = cv2.resize(heat, (max(round(window.width * zoom), 1), max(round(window.height * zoom), 1)))
    coloured = cv2.applyColorMap(enlarged, cv2.COLORMAP_INFERNO)
    cv2.rectangle(coloured, [round(value * zoom) for value in window.box.row], (255, 255, 255))
    tile = np.full((len(coloured) + _CAPTION_PX + _GAP_PX, _MAP_PX + _GAP_PX, 3), 255, np.uint8)
    tile[_CAPTION_PX:-_GAP_PX, : coloured.shape[1]] = coloured[..., ::-1]
    cv2.putText(tile, name, (2, _CAPTION_PX - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (40, 40, 40), 1, cv2.LINE_AA)
    return tile
