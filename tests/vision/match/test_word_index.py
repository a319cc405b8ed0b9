import numpy as np
import pytest

from app.vision.describe.keypoints import unit_rows
from app.vision.match.gallery.vocabulary import Codes, packed, unpacked
from app.vision.match.gallery.word_index import Item, WordIndex


def random_item(rng):
    return Item(
        width=200,
        height=200,
        keypoints=rng.uniform(1, 180, (60, 5)).astype(np.float32),
        descriptors=np.zeros((60, 32), np.uint8),
        words=rng.choice(np.uint16([0, 7, 300, 65535]), 60),
        signatures=rng.integers(0, 2**64, 60, np.uint64),
    )


def query(*parts):
    """From pairs of an item and how many of its keypoints are seen."""
    words, signatures, keypoints = (
        np.concatenate([getattr(item, name)[:count] for item, count in parts])
        for name in ("words", "signatures", "keypoints")
    )
    return Codes(words.reshape(-1, 1), (signatures ^ np.uint64(0b10101)).reshape(-1, 1)), keypoints


def test_changes_rank_as_a_fresh_index_does_and_leave_the_settled_part_alone():
    rng = np.random.default_rng(0)
    items, added = [random_item(rng) for _ in range(100)], random_item(rng)
    before = WordIndex.of(items)
    changed = [*items[:5], *items[6:], added]
    after = WordIndex.of(changed, before)
    asked = query((items[5], 50), (added, 30), (items[50], 15))
    assert after.settled is before.settled
    assert before.ranked(*asked)[:2].tolist() == [5, 50]
    assert after.ranked(*asked).tolist() == WordIndex.of(changed).ranked(*asked).tolist() == [99, 49]
    assert WordIndex.of(items[:50], after).settled is not before.settled


@pytest.mark.parametrize(
    "damage", [{"words": np.zeros(61, np.uint16)}, {"keypoints": np.zeros((60, 5), np.float32)}, {"width": 0}]
)
def test_a_damaged_item_is_refused(damage):
    with pytest.raises(ValueError, match=r"item|width"):
        Item(**dict(random_item(np.random.default_rng(0))) | damage)


def test_packed_descriptors_keep_their_direction():
    descriptors = unit_rows(np.random.default_rng(0).normal(size=(200, 64)))
    assert (unpacked(packed(descriptors)) * descriptors).sum(axis=1).min() > 0.98
