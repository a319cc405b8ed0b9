"""What the pose search asks of a way of scoring poses."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from app.vision.core.arrays import Float32_2D, Float64_1D, Float64_2D
from app.vision.match.pose.poses import PoseRange

GRID_TRAVEL = 1.2
"""How far the template's farthest pixel moves between scanned angles or scales, in pixels of the scanned level."""

Scores = TypeVar("Scores", float, Float64_1D)


class Stage(Protocol):
    """Improves poses of about one scale, at one level."""

    step_px: float

    def floor(self, scores: Float64_1D) -> Float64_1D:
        """The least that poses score here, once refined, if they score `scores` in the end."""

    def refine(self, poses: Float64_2D, floors: Float64_1D) -> Float64_2D:
        """Each pose moved to the best nearby, and scored. One that won't reach its floor may be given up."""


class Scanner(Protocol):
    """Scores every position of one level, for a template at one scale."""

    step_px: float
    """The size of the level's pixels."""
    scale: float
    shape: tuple[int, int]
    """The level's rows and columns."""
    phase: tuple[float, float]
    """Where the template's middle lies, from the pixel that holds its score."""
    radius: float
    """From the template's middle to its farthest pixel, in the level's pixels."""
    work: float
    """Multiplications for each score."""

    @property
    def tie(self) -> float:
        """Neighbouring scores that differ by no more than this don't tell which pose is the better."""

    @property
    def stages(self) -> Sequence[Stage]:
        """From this level down to the last, which gives the final score."""

    def may_miss(self, score: float) -> bool:
        """Whether this level sees too little of the template for `floor` to be trusted at this score."""

    def floor(self, score: Scores) -> Scores:
        """The least that a pose's nearest neighbour on the grid scores, if the pose scores `score` in the end."""

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Iterator[Float32_2D]:
        """For each angle, the scores of a band of the level. Those under `floor` may be rough."""


class Scorer(Protocol):
    """One template against one image. Several threads use it at once."""

    size: tuple[int, int]
    range: PoseRange

    def scanner(self, scale: float, fineness: int) -> Scanner:
        """Fineness 0 is the coarsest level that shows the template; each next is finer, down to a step of 1."""
