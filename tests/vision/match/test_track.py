import numpy as np
import pytest

from app.vision.core.errors import InputError
from app.vision.core.images import Cutout
from app.vision.match.track import TrackOptions, match_track
from tests.vision.match.scenes import planted, texture

BACKGROUND, THING = texture(320, 240, 1, 3), texture(41, 41, 2)


def track(frames, template=None, **options):
    return match_track(frames, template and Cutout("thing", template[0]), TrackOptions(**options))


def centres(result):
    return [each.match and (round(each.match.center.x), round(each.match.center.y)) for each in result.frames]


def test_a_box_is_followed_as_it_moves_turns_and_grows():
    poses = [(50 + 11 * n, 60 + n * n // 3, 5 * n, 1.025**n) for n in range(18)]
    result = track([planted(BACKGROUND, THING, *pose) for pose in poses], box="30,40,41,41")
    assert (centres(result), result.lost_at) == ([pose[:2] for pose in poses], None)
    assert (result.frames[-1].match.angle, result.frames[-1].match.scale) == pytest.approx(poses[-1][2:], rel=0.01)


def test_it_is_lost_when_gone_and_found_again_elsewhere():
    places = [(60, 60), (66, 62), None, None, (250, 180), (246, 176)]
    result = track([planted(BACKGROUND, THING, *place) if place else BACKGROUND for place in places], [THING])
    assert (centres(result), result.lost_at) == (places, 2)


def test_it_keeps_to_its_own_copy():
    twin = planted(BACKGROUND, THING, 160, 110)
    places = [(40 + 20 * n, 60) for n in range(12)]
    noise = np.random.default_rng(0).integers(20, size=THING.shape, dtype=np.uint8)
    frames = [planted(twin, THING // 2 + noise * (n > 0), *place) for n, place in enumerate(places)]
    assert centres(track(frames, box="20,40,41,41")) == places


def test_changing_looks_are_followed_but_a_cover_is_not():
    other = texture(41, 41, 3)
    frames = [planted(BACKGROUND, np.uint8(THING * (1 - n / 40) + other * (n / 40)), 60 + 3 * n, 90) for n in range(26)]
    assert track(frames, box="40,70,41,41").lost_at is None
    assert track(frames, box="40,70,41,41", adapt=0).lost_at
    sliding = [
        np.where(np.arange(320) < 120, planted(BACKGROUND, THING, 60 + 4 * n, 90), BACKGROUND) for n in range(26)
    ]
    result = track(sliding, box="40,70,41,41")
    assert result.frames[-1].lost
    assert all(place is None or place == (60 + 4 * n, 90) for n, place in enumerate(centres(result)))


def test_it_needs_something_to_follow():
    with pytest.raises(InputError, match="either"):
        track([BACKGROUND])
    with pytest.raises(InputError, match="8×8"):
        track([BACKGROUND], box="400,0,30,30")
