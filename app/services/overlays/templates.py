"""Drawing the matches of a pose search."""

from itertools import pairwise

from app.services.overlays.pen import GREEN, RED, Pen, colour_of
from app.vision.core.arrays import Uint8_3D
from app.vision.match.pose.poses import Matches
from app.vision.match.track import Track


def draw_matches(canvas: Uint8_3D, result: Matches) -> None:
    """The caption stands on the template's top-left corner, so that a turn shows."""
    for match in result.matches:
        pen = Pen(canvas, colour_of(match.label))
        pen.path(match.corners, closed=True)
        pen.cross(match.origin.x, match.origin.y)
    for match in reversed(result.matches):  # the best goes on top
        corner = match.corners[0]
        Pen(canvas, colour_of(match.label)).caption(corner.x, corner.y, f"{match.label} {match.score:.2f}")
    if miss := result.best_rejected:
        Pen(canvas, RED).box(miss.box, f"rejected {miss.score:.2f}")


def draw_track(canvas: Uint8_3D, result: Track) -> None:
    """On the first frame: where it was seen, and its path, which is red where it was lost."""
    seen = [(each.frame, each.match) for each in result.frames if each.match]
    for (earlier, start), (later, end) in pairwise(seen):
        Pen(canvas, GREEN if later == earlier + 1 else RED).path([start.center, end.center])
    for frame, match in seen[:: max(len(seen) // 12, 1)] + seen[-1:]:
        Pen(canvas, weight=0.5).path(match.corners, closed=True)
        Pen(canvas).caption(match.box.x, match.box.y, str(frame))
    if result.lost_at is not None:
        Pen(canvas, RED).caption(0, 0, f"lost at frame {result.lost_at}")
