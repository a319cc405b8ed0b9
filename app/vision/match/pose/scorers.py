"""What the pose search asks of a way of scoring poses."""

from typing import Protocol

from app.vision.core.arrays import Float32_3D, Float64_1D, Float64_2D
from app.vision.match.pose.poses import PoseRange
from app.vision.match.pose.rivals import Floor, Rivals

GRID_TRAVEL = 1.2
"""How far the template's farthest pixel moves between scanned angles or scales, in pixels of the scanned level."""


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
    def floor(self) -> Floor:
        """For the pose on the grid that is nearest to the final one."""

    def may_miss(self, score: float) -> bool:
        """Whether this level sees too little of the template for `floor` to be trusted at this score."""

    def maps(self, rows: range, angles: Float64_1D, floor: float) -> Float32_3D:
        """For each angle, the scores of a band of the level. Those under `floor` may be rough."""

    def descend(self, candidates: Float64_2D, rivals: Rivals) -> Float64_2D:
        """The `entrants` among the candidates, refined level by level: the `survivors`, with their final scores."""


class Scorer(Protocol):
    """One template against one image. Several threads use it at once."""

    size: tuple[int, int]
    range: PoseRange

    def scanner(self, scale: float, fineness: int) -> Scanner:
        """Fineness 0 is the coarsest level that shows the template; each next is finer, down to a step of 1."""
