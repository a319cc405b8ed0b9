"""Drawing the matches of a pose search."""

from app.services.overlays.pen import RED, Pen, colour_of
from app.vision.core.arrays import Uint8_3D
from app.vision.match.pose.poses import Matches


def draw_matches(canvas: Uint8_3D, result: Matches) -> None:
    """The caption stands on the template's top-left corner, so that a turn shows."""
    for match in result.matches:
        pen = Pen(canvas, colour_of(match.label))
        pen.path(match.corners, closed=True)
        pen.cross(match.center.x, match.center.y)
    for match in reversed(result.matches):  # the best goes on top
        corner = match.corners[0]
        Pen(canvas, colour_of(match.label)).caption(corner.x, corner.y, f"{match.label} {match.score:.2f}")
    if miss := result.best_rejected:
        Pen(canvas, RED).box(miss.box, f"rejected {miss.score:.2f}")
