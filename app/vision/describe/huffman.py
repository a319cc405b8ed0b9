"""Huffman's code ("A method for the construction of minimum-redundancy codes", 1952)."""

import heapq
from collections.abc import Sequence


def huffman_code(counts: Sequence[int]) -> dict[int, str]:
    """A code word for each symbol that occurs, in canonical form: words of one length count up by symbol."""
    trees = [(count, symbol) for symbol, count in enumerate(counts) if count]
    symbols = [symbol for _, symbol in trees]
    heapq.heapify(trees)
    joins: list[tuple[int, int, int]] = []
    while len(trees) > 1:
        (count, rarest), (other_count, other) = heapq.heappop(trees), trees[0]
        parent = len(counts) + len(joins)
        heapq.heapreplace(trees, (count + other_count, parent))
        joins.append((parent, rarest, other))

    depths = {trees[0][1]: 0 if joins else 1}  # a lone symbol still takes a bit
    for parent, left, right in reversed(joins):
        depths[left] = depths[right] = depths[parent] + 1

    code, word, length = {}, 0, 0
    for symbol in sorted(symbols, key=depths.__getitem__):
        word, length = word << (depths[symbol] - length), depths[symbol]
        code[symbol] = f"{word:0{length}b}"
        word += 1
    return dict(sorted(code.items()))
