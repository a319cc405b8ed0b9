"""The two boosted cascades, behind one trainer."""

from collections.abc import Sequence
from typing import Literal

from app.vision.core.model import Progress, Trained
from app.vision.core.photos import Photo
from app.vision.detect.soft_cascade_training import TrainSoftCascadeOptions, train_soft_cascade
from app.vision.detect.viola_jones.training import TrainViolaJonesOptions, train_viola_jones


class TrainCascadeOptions(TrainViolaJonesOptions, TrainSoftCascadeOptions):
    method: Literal["soft", "viola-jones"] = "soft"
    """`soft` finds more, and faster; `viola-jones` is the textbook's, and can be exported for OpenCV 4."""


def train_cascade(photos: Sequence[Photo], options: TrainCascadeOptions, progress: Progress) -> Trained:
    """Train a boosted cascade: the better detector for objects that vary, given a few hundred boxes or more."""
    return (train_soft_cascade if options.method == "soft" else train_viola_jones)(photos, options, progress)
