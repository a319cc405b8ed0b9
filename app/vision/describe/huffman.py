"""Huffman's code ("A method for the construction of minimum-redundancy codes", 1952)."""

from collections.abc import Sequence

import numpy as np

from app.vision.core.arrays import Array, Int64_1D
from app.vision.core.kernel import kernel


def huffman_code(counts: Sequence[int] | Array) -> dict[int, str]:
    """A code word for each symbol that occurs, in canonical form: words of one length count up by symbol."""
    symbols = np.flatnonzero(counts)
    weights = np.asarray(counts, np.int64)[symbols]
    rarest_first, lengths = weights.argsort(kind="stable"), np.empty_like(weights)
    lengths[rarest_first] = _depths(weights[rarest_first])

    # Read as a binary fraction, a word is the sum of 2 ** -length over the words before it.
    order, longest = lengths.argsort(kind="stable"), lengths.max()
    shares, words = 1 << (longest - lengths[order]), np.empty_like(weights)
    words[order] = (shares.cumsum() - shares) // shares
    marked = (words | 1 << lengths).tolist()  # the mark keeps the leading zeros
    return {symbol: bin(word)[3:] for symbol, word in zip(symbols.tolist(), marked, strict=True)}


@kernel
def _depths(weights: Int64_1D) -> Int64_1D:
    """Of leaves that are sorted by weight. Joined trees come out sorted too, so two queues stand for a heap."""
    leaves = len(weights)
    joined, parents = np.zeros(leaves, np.int64), np.zeros(2 * leaves, np.int64)
    leaf = tree = 0
    for parent in range(leaves - 1):
        for _child in range(2):
            if leaf < leaves and (tree == parent or weights[leaf] <= joined[tree]):
                parents[leaf], weight, leaf = leaves + parent, weights[leaf], leaf + 1
            else:
                parents[leaves + tree], weight, tree = leaves + parent, joined[tree], tree + 1
            joined[parent] += weight
    depths = np.zeros(2 * leaves, np.int64)
    depths[0] = 1  # a lone symbol still takes a bit
    for node in range(2 * leaves - 3, -1, -1):
        depths[node] = depths[parents[node]] + 1
    return depths[:leaves]
