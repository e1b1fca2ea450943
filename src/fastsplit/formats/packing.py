"""Hadoop's packing of pieces of files into splits: by node, then by rack, then whatever is left."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from fastsplit.formats.locality import DEFAULT_RACK, Hosts, Topology
from fastsplit.splits import CombineFileSplit, FileSplit
from fastsplit.storage.store import END, BlockLocation


class Packer:
    """Fills splits until they hold `size` bytes or more. What is left on a node or in a rack becomes a split
    of its own if it has `least_on_node` or `least_in_rack` bytes. For those two, 0 means never.

    Pieces go by their numbers, and each queue of them is passed through once, so the work is linear.
    """

    def __init__(self, size: int, least_on_node: int, least_in_rack: int, topology: Topology) -> None:
        self._size = size
        self._least_on_node = least_on_node or END
        self._least_in_rack = least_in_rack or END
        self._topology = topology
        self._hosts_in: defaultdict[str, set[str]] = defaultdict(set)  # As in Hadoop, it outlasts a `pack`.
        self._pieces: list[FileSplit] = []
        self._taken = bytearray()

    def pack(self, placed: Iterable[tuple[FileSplit, BlockLocation]]) -> list[CombineFileSplit]:
        """Splits of the pieces, each of which comes with the block that it lies in."""
        self._pieces = []
        blocks: list[BlockLocation] = []
        on_node: defaultdict[str, list[int]] = defaultdict(list)
        in_rack: defaultdict[str, list[int]] = defaultdict(list)
        for block, run in groupby(placed, itemgetter(1)):
            self._pieces += map(itemgetter(0), run)
            numbers = range(len(blocks), len(self._pieces))
            blocks += [block] * len(numbers)
            if not block.hosts:
                in_rack[DEFAULT_RACK] += numbers
            for host, rack in zip(block.hosts, self._topology.racks(block)):
                on_node[host] += numbers
                in_rack[rack] += numbers
                if rack != DEFAULT_RACK:  # Its hosts are no nearer to each other than to any others.
                    self._hosts_in[rack].add(host)
        self._taken = bytearray(len(blocks))
        left_over: list[int] = []
        return [*self._by_node(on_node), *self._by_rack(in_rack, left_over), *self._across_racks(left_over, blocks)]

    def _by_node(self, on_node: dict[str, list[int]]) -> Iterator[CombineFileSplit]:
        served = set()
        for host, numbers, size in self._in_turns(on_node):
            if size >= self._size or size >= self._least_on_node and host not in served:
                served.add(host)
                yield self._split(numbers, (host,))
            else:
                self._put_back(numbers)

    def _by_rack(self, in_rack: dict[str, list[int]], left_over: list[int]) -> Iterator[CombineFileSplit]:
        for rack, numbers, size in self._in_turns(in_rack):
            if size >= self._size or size >= self._least_in_rack:
                yield self._split(numbers, self._hosts_of([rack]))
            else:
                left_over += numbers

    def _across_racks(self, left_over: list[int], blocks: list[BlockLocation]) -> Iterator[CombineFileSplit]:
        self._put_back(left_over)
        for _, numbers, _ in self._in_turns({"": left_over}):
            runs = groupby(map(blocks.__getitem__, numbers))
            racks = {rack for block, _ in runs for rack in self._topology.racks(block)}
            yield self._split(numbers, self._hosts_of(racks))

    def _in_turns(self, groups: dict[str, list[int]]) -> Iterator[tuple[str, list[int], int]]:
        """Let the groups take a split's worth of pieces in turn. Yield the name, the pieces and their size."""
        queues = {name: iter(groups[name]) for name in _in_java_order(groups)}
        while queues:
            for name, queue in list(queues.items()):
                numbers, size = self._take(queue)
                if size < self._size:
                    del queues[name]
                if numbers:
                    yield name, numbers, size

    def _take(self, queue: Iterator[int]) -> tuple[list[int], int]:
        numbers, size = [], 0
        for number in queue:
            if not self._taken[number]:
                self._taken[number] = True
                numbers.append(number)
                size += self._pieces[number].length
                if size >= self._size:
                    break
        return numbers, size

    def _put_back(self, numbers: list[int]) -> None:
        for number in numbers:
            self._taken[number] = False

    def _hosts_of(self, racks: Iterable[str]) -> Hosts:
        return tuple(sorted(set(chain.from_iterable(self._hosts_in[rack] for rack in racks))))

    def _split(self, numbers: list[int], hosts: Hosts) -> CombineFileSplit:
        return CombineFileSplit(map(self._pieces.__getitem__, numbers), hosts)


def _in_java_order(names: Collection[str]) -> list[str]:
    """The order in which a Java `HashMap` gives its keys. Who goes first decides who gets a replicated block,
    so Hadoop's splits come out only in this order.
    """
    buckets = 16
    while len(names) > buckets * 3 // 4:
        buckets *= 2

    def bucket(name: str) -> int:
        code = 0
        for char in name:
            code = (31 * code + ord(char)) & 0xFFFFFFFF
        return (code ^ code >> 16) % buckets

    return sorted(names, key=bucket)
