"""The minimum cut of a graph whose nodes have up to eight neighbours.

Boykov and Kolmogorov, "An experimental comparison of min-cut/max-flow algorithms" (2004): a tree grows from the source
and one from the sink; where they meet, flow is pushed, and nodes that it cuts off look for new parents.
"""

from typing import Any, NamedTuple

import numpy as np

from app.vision.core.arrays import Bool_1D, Int8_1D, Int32_1D, Int32_2D
from app.vision.core.kernel import borrowing, kernel

_TERMINAL, _ORPHAN = 8, 9  # in place of the way to a parent
_SOURCE, _FREE, _SINK = 1, 0, -1

_Link = tuple[Any, Any]  # a node, and a way from it


class Network(NamedTuple):
    neighbours: Int32_2D
    """Each node's in eight ways, or -1. The way back from `way` is `way ^ 1`."""
    capacities: Int32_2D
    """To each of those."""
    supplies: Int32_1D
    """The capacity from the source, less that to the sink."""


class _Trees(NamedTuple):
    sides: Int8_1D
    parent_ways: Int8_1D
    depths: Int32_1D
    checked: Int32_1D
    """After which push each depth was last known to be right."""


class _Queue(NamedTuple):
    """A ring that holds a node at most once."""

    nodes: Int32_1D
    holds: Bool_1D
    front_and_length: Int32_1D


@borrowing
def _put(queue: _Queue, node: int) -> None:
    if not queue.holds[node]:
        back = queue.front_and_length[0] + queue.front_and_length[1]
        queue.nodes[back if back < len(queue.nodes) else back - len(queue.nodes)] = node
        queue.holds[node] = True
        queue.front_and_length[1] += 1


@borrowing
def _take(queue: _Queue) -> int:
    front = queue.front_and_length[0]
    queue.front_and_length[0] = front + 1 if front + 1 < len(queue.nodes) else 0
    queue.front_and_length[1] -= 1
    queue.holds[queue.nodes[front]] = False
    return int(queue.nodes[front])


@borrowing
def _link(network: Network, node: int, way: int, side: int) -> _Link:
    """The link that carries flow if the neighbour that way is the node's parent in the tree of `side`."""
    return (np.int64(network.neighbours[node, way]), way ^ 1) if side == _SOURCE else (np.int64(node), np.int64(way))


@borrowing
def _grow(network: Network, trees: _Trees, active: _Queue, node: int) -> int:
    """Adopt the node's free neighbours. Gives a way that leads to the other tree, or -1."""
    side = trees.sides[node]
    for way in range(8):
        near = network.neighbours[node, way]
        if near >= 0 and trees.sides[near] != side and network.capacities[_link(network, node, way, -side)]:
            if trees.sides[near] != _FREE:
                return way
            trees.sides[near], trees.parent_ways[near] = side, way ^ 1
            trees.depths[near], trees.checked[near] = trees.depths[node] + 1, trees.checked[node]
            _put(active, near)
    return -1


@borrowing
def _send(network: Network, link: _Link, flow: int) -> None:
    network.capacities[link] -= flow
    network.capacities[network.neighbours[link], link[1] ^ 1] += flow


@borrowing
def _push(network: Network, trees: _Trees, orphans: _Queue, bridge: _Link) -> None:
    """Send all that fits from the source, over the bridge between the trees, to the sink."""
    ends: Any = (bridge[0], np.int64(network.neighbours[bridge]))
    flow: Any = network.capacities[bridge]
    for end in ends:
        node, side = end, trees.sides[end]
        while trees.parent_ways[node] != _TERMINAL:
            way = trees.parent_ways[node]
            flow = min(flow, network.capacities[_link(network, node, way, side)])
            node = network.neighbours[node, way]
        flow = min(flow, abs(network.supplies[node]))
    _send(network, bridge, flow)
    for end in ends:
        node, side = end, trees.sides[end]
        while trees.parent_ways[node] != _TERMINAL:
            way = trees.parent_ways[node]
            link = _link(network, node, way, side)
            _send(network, link, flow)
            if network.capacities[link] == 0:
                trees.parent_ways[node] = _ORPHAN
                _put(orphans, node)
            node = network.neighbours[node, way]
        network.supplies[node] -= side * flow
        if network.supplies[node] == 0:
            trees.parent_ways[node] = _ORPHAN
            _put(orphans, node)


@borrowing
def _depth(network: Network, trees: _Trees, start: int, pushes: int) -> int:
    """Steps from a node to its terminal, or 0 if it hangs from an orphan. Those on the way remember theirs."""
    node, steps = start, 0
    while trees.checked[node] != pushes and trees.parent_ways[node] < _TERMINAL:
        node, steps = network.neighbours[node, trees.parent_ways[node]], steps + 1
    if trees.parent_ways[node] == _ORPHAN:
        return 0
    depth = steps + int(trees.depths[node])
    node = start
    for step in range(steps):
        trees.depths[node], trees.checked[node] = depth - step, pushes
        node = network.neighbours[node, trees.parent_ways[node]]
    return depth


@borrowing
def _adopt(network: Network, trees: _Trees, active: _Queue, orphans: _Queue, node: int, pushes: int) -> None:
    """Give an orphan the parent nearest to its terminal, or set it free and orphan its children."""
    side, best_way, least = trees.sides[node], _ORPHAN, len(trees.sides) + 1
    for way in range(8):
        near = network.neighbours[node, way]
        if near >= 0 and trees.sides[near] == side and network.capacities[_link(network, node, way, side)]:
            depth = _depth(network, trees, near, pushes)
            if 0 < depth < least:
                best_way, least = way, depth
    if best_way != _ORPHAN:
        trees.parent_ways[node], trees.depths[node], trees.checked[node] = best_way, least + 1, pushes
        return
    trees.sides[node] = _FREE
    for way in range(8):
        near = network.neighbours[node, way]
        if near >= 0 and trees.sides[near] == side:
            if network.capacities[_link(network, node, way, side)]:
                _put(active, near)
            if trees.parent_ways[near] == way ^ 1:
                trees.parent_ways[near] = _ORPHAN
                _put(orphans, near)


@kernel
def source_side(network: Network) -> Bool_1D:
    """Whether each node stays with the source in a minimum cut. The network is left with its residual capacities."""
    count = len(network.supplies)
    trees = _Trees(
        np.empty(count, np.int8), np.empty(count, np.int8), np.empty(count, np.int32), np.zeros(count, np.int32)
    )
    active = _Queue(np.empty(count, np.int32), np.zeros(count, np.bool_), np.zeros(2, np.int32))
    orphans = _Queue(np.empty(count, np.int32), np.zeros(count, np.bool_), np.zeros(2, np.int32))
    for node in range(count):
        trees.sides[node], trees.parent_ways[node], trees.depths[node] = np.sign(network.supplies[node]), _TERMINAL, 1
        _put(active, node)

    pushes = 0
    while active.front_and_length[1]:
        node = _take(active)
        while trees.sides[node] != _FREE:
            way = _grow(network, trees, active, node)
            if way < 0:
                break
            _push(network, trees, orphans, _link(network, node, way, -trees.sides[node]))
            pushes += 1
            while orphans.front_and_length[1]:
                _adopt(network, trees, active, orphans, _take(orphans), pushes)
    for node in range(count):
        active.holds[node] = trees.sides[node] == _SOURCE
    return active.holds
