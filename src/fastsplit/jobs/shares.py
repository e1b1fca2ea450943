"""Deals items of known sizes into even shares. It is all whole numbers, so every machine deals alike."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from fastsplit.errors import ConfigError
from fastsplit.readers.options import parse_count

GRAIN = 32  # An item of under this fraction of a share is small enough to go whole to either side of a border.


class Piece(NamedTuple):
    item: int
    start: int
    end: int


def parse_shard(index: int, count: int) -> tuple[int, int]:
    index, count = parse_count("index", index), parse_count("count", count, 1)
    if index >= count:
        raise ConfigError(f"there is no shard {index} of {count}", remedy="Number them from 0")
    return index, count


def share(sizes: Sequence[int], can_cut: Callable[[int], bool], index: int, count: int) -> list[Piece]:
    """Share `index` of `count`, in the order of the items.

    Large items that cannot be cut are placed first. The rest are poured, in order, into the room that is left.
    `can_cut` may have to open a file, so it is asked only of large items and of those on a border.
    """
    if count == 1:
        return [Piece(item, 0, size) for item, size in enumerate(sizes)]
    can_cut = cache(can_cut)
    total = sum(sizes)
    large = {item for item, size in enumerate(sizes) if size * count * GRAIN > total and not can_cut(item)}
    bins = _pack([(sizes[item], item) for item in large], count)
    room = _room([_load(held) for held in bins], total)
    low = sum(room[:index])
    rest = [(item, size) for item, size in enumerate(sizes) if item not in large]
    high = low + room[index] if index < count - 1 else total + 1  # Empty items may lie at the very end.
    return sorted([*(Piece(item, 0, size) for size, item in bins[index]), *_between(rest, can_cut, low, high)])


_Bin = list[tuple[int, int]]  # The size and number of each item.


def _load(held: _Bin) -> int:
    return sum(size for size, _ in held)


def _pack(items: _Bin, count: int) -> list[_Bin]:
    """Put each item, largest first, in the lightest bin. Then trade while that brings the extremes closer."""
    bins: list[_Bin] = [[] for _ in range(count)]
    lightest = [(0, number) for number in range(count)]
    for size, item in sorted(items, key=lambda entry: (-entry[0], entry[1])):
        load, number = lightest[0]
        bins[number].append((size, item))
        heapq.heapreplace(lightest, (load + size, number))
    loads = list(map(_load, bins))
    for _ in range(min(len(items), 256)):
        heavy, light = loads.index(max(loads)), loads.index(min(loads))
        if not _trade(bins[heavy], bins[light], loads[heavy] - loads[light]):
            break
        loads[heavy], loads[light] = _load(bins[heavy]), _load(bins[light])
    return bins


def _trade(heavy: _Bin, light: _Bin, gap: int) -> bool:
    """Make the swap that narrows the gap between two bins most, if any does."""
    swaps = (
        (abs(gap - 2 * (given[0] - taken[0])), i, j) for i, given in enumerate(heavy) for j, taken in enumerate(light)
    )
    narrowed, i, j = min(swaps, default=(gap, 0, 0))
    if narrowed < gap:
        heavy[i], light[j] = light[j], heavy[i]
    return narrowed < gap


def _room(loads: list[int], total: int) -> list[int]:
    """What to add to each load so that they come to `total`, and are as level as they can be."""
    room = [0] * len(loads)
    heaviest_first = sorted(range(len(loads)), key=lambda number: (loads[number], number), reverse=True)
    for done, number in enumerate(heaviest_first):
        room[number] = max(total // (len(loads) - done) - loads[number], 0)
        total -= loads[number] + room[number]
    return room


def _between(items: list[tuple[int, int]], can_cut: Callable[[int], bool], low: int, high: int) -> Iterator[Piece]:
    """What lies from `low` to `high` when the items are laid end to end. A whole item lies where its middle is."""
    at = 0
    for item, size in items:
        start, end = max(low - at, 0), min(high - at, size)
        if start < end and end - start < size and can_cut(item):
            yield Piece(item, start, end)
        elif low <= at + size // 2 < high:
            yield Piece(item, 0, size)
        at += size
