"""An inverted file from visual words to the items that have them, which ranks a gallery's items for a query.

Each keypoint of the query has one vote, shared among the stored keypoints of its words by how alike their signatures
are. A common pattern thus says little of any one item, which is what tf-idf is for, and no weights need refitting when
items come and go. Only votes that agree on the turn add up (Jégou, Douze and Schmid's weak geometry, 2008).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from app.vision.core.arrays import (
    Array,
    Float32_2D,
    Int32_1D,
    Int64_1D,
    Int64_2D,
    Uint8_2D,
    Uint16_1D,
    Uint32_1D,
    Uint64_1D,
)
from app.vision.core.kernel import inlined, kernel
from app.vision.core.records import Record
from app.vision.describe.keypoints import ANGLE, SIZE
from app.vision.match.gallery.vocabulary import PACKED_BYTES, WORDS, Codes

MOST_ITEM_KEYPOINTS = 500

_TURNS = 16
_MOST_BITS = 22
_ODDS = np.rint(16 * 1.5 ** (_MOST_BITS - np.arange(_MOST_BITS + 1))).astype(np.int64)
"""That two keypoints are the same, by how many bits of their signatures differ. Integers add up alike in any order."""
_ODDS_OF_NONE = int(_ODDS[15])
_WHOLE_VOTE = 1 << 16
_LEAST_VOTES = 1.5  # chance gives the best of a gallery about this many
_CHANGED_SHARE = 1 / 16


class Item(Record):
    """All that a gallery keeps of one picture."""

    width: int = Field(ge=1, le=2**31)
    height: int = Field(ge=1, le=2**31)
    keypoints: Float32_2D
    descriptors: Uint8_2D
    """As `vocabulary.packed` gives them."""
    words: Uint16_1D
    signatures: Uint64_1D

    @model_validator(mode="after")
    def _rows_agree(self) -> Self:
        count, reach = len(self.words), 2 * max(self.width, self.height)
        shapes = self.keypoints.shape, self.descriptors.shape, self.signatures.shape
        if shapes != ((count, 5), (count, PACKED_BYTES), (count,)) or not 0 < count <= MOST_ITEM_KEYPOINTS:
            raise ValueError(f"an item has up to {MOST_ITEM_KEYPOINTS} keypoints, and one row for each in every array")
        if self.keypoints[:, SIZE].min() < 0.1 or np.abs(self.keypoints).max() > max(reach, 180):
            raise ValueError("an item's keypoints are out of range")
        return self


class Postings(NamedTuple):
    """Stored keypoints, sorted by word."""

    starts: Int64_1D
    signatures: Uint64_1D
    owners: Uint32_1D
    """The item's slot times `_TURNS`, plus the keypoint's direction."""


@dataclass(frozen=True)
class WordIndex:
    """In two parts, so that a change re-sorts only the recent items. The ranking does not depend on the split."""

    settled_items: Sequence[Item]
    settled: Postings
    recent: Postings
    positions: Int32_1D
    """For each slot, where its item is in the gallery, or -1 if it was removed."""

    @classmethod
    def of(cls, items: Sequence[Item], earlier: "WordIndex | None" = None) -> "WordIndex":
        if earlier:
            unplaced = {id(item): position for position, item in enumerate(items)}
            positions = [unplaced.pop(id(item), -1) for item in earlier.settled_items]
            if len(unplaced) + positions.count(-1) <= _CHANGED_SHARE * len(items):
                recent = _postings([items[position] for position in unplaced.values()], len(positions))
                return cls(
                    earlier.settled_items, earlier.settled, recent, np.array([*positions, *unplaced.values()], np.int32)
                )
        return cls(items, _postings(items, 0), _postings([], 0), np.arange(len(items), dtype=np.int32))

    def ranked(self, codes: Codes, keypoints: Float32_2D) -> Array:
        """The positions of the items that have some support, the likeliest first."""
        votes = np.zeros((len(self.positions), _TURNS), np.int64)
        _vote((self.settled, self.recent), self.positions, codes, keypoints, _ODDS, votes)
        support = _best_turns(votes)
        slots = np.flatnonzero(support > _LEAST_VOTES * _WHOLE_VOTE)
        return np.asarray(self.positions[slots][np.lexsort((self.positions[slots], -support[slots]))])


def _postings(items: Sequence[Item], first_slot: int) -> Postings:
    """A counting sort, an item at a time, so that nothing large is copied."""
    ends = np.zeros(WORDS + 1, np.int64)
    for item in items:
        np.add.at(ends, item.words, 1)
    ends = ends.cumsum()
    postings = Postings(ends, np.empty(ends[-1], np.uint64), np.empty(ends[-1], np.uint32))
    for slot, item in enumerate(items, first_slot):
        _post(item.words, item.signatures, item.keypoints, slot, postings)
    return postings


@kernel
def _post(words: Uint16_1D, signatures: Uint64_1D, keypoints: Float32_2D, slot: int, postings: Postings) -> None:
    """Each list fills from its end, which leaves `starts` at its start."""
    for row in range(len(words)):
        postings.starts[words[row]] -= 1
        at = postings.starts[words[row]]
        postings.signatures[at], postings.owners[at] = (
            signatures[row],
            slot * _TURNS + _direction(keypoints[row, ANGLE]),
        )


@kernel
def _vote(
    parts: tuple[Postings, Postings],
    positions: Int32_1D,
    codes: Codes,
    keypoints: Float32_2D,
    odds: Int64_1D,
    votes: Int64_2D,
) -> None:
    room = len(parts[0].owners) + len(parts[1].owners)  # pages that stay unwritten cost nothing
    owners, distances = np.empty(room, np.uint32), np.empty(room, np.uint8)
    for row in range(len(keypoints)):
        count, total = 0, _ODDS_OF_NONE
        for starts, signatures, all_owners in parts:
            for probe in range(codes.words.shape[1]):
                word, signature = codes.words[row, probe], codes.signatures[row, probe]
                for at in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
                    distance = _set_bits(signatures[at] ^ signature)
                    if distance <= _MOST_BITS and positions[all_owners[at] // _TURNS] >= 0:
                        owners[count], distances[count] = all_owners[at], distance
                        count, total = count + 1, total + odds[distance]
        direction = _direction(keypoints[row, ANGLE])
        for hit in range(count):
            votes[owners[hit] // _TURNS, (owners[hit] - direction) % _TURNS] += (
                _WHOLE_VOTE * odds[distances[hit]] // total
            )


@kernel
def _best_turns(votes: Int64_2D) -> Int64_1D:
    """For each item, its most votes within three neighbouring turns, less what chance alone would put there."""
    support = np.zeros(len(votes), np.int64)
    for slot in range(len(votes)):
        best = total = 0
        for turn in range(_TURNS):
            total += votes[slot, turn]
            best = max(best, votes[slot, turn - 2] + votes[slot, turn - 1] + votes[slot, turn])
        support[slot] = best - 3 * (total - best) // (_TURNS - 3)
    return support


@inlined
def _direction(angle_deg: float) -> int:
    return int((angle_deg + 360) * _TURNS / 360) % _TURNS


@inlined
def _set_bits(bits: np.uint64) -> np.int64:
    """LLVM knows this loop, and compiles it to one instruction."""
    count = np.int64(0)
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count
