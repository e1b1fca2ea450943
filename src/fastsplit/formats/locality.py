"""Which hosts a split is best read on."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from fastsplit.errors import ConfigError
from fastsplit.storage.store import BlockLocation

Hosts: TypeAlias = tuple[str, ...]
Racks: TypeAlias = Mapping[str, str] | Callable[[str], str | None]

DEFAULT_RACK = "/default-rack"  # Hadoop's name for the rack of hosts that have none.


class Topology:
    """Puts each host in a rack: the one that the user names, or else the store, or else the default."""

    def __init__(self, racks: Racks | None) -> None:
        if not (racks is None or isinstance(racks, Mapping) or callable(racks)):
            raise ConfigError(f"topology must be a mapping or a function from a host to its rack, got {racks!r}")
        self._racks = racks
        self._known: dict[str, str | None] = {}  # A function may be slow, as Hadoop's scripts are.

    def racks(self, block: BlockLocation) -> tuple[str, ...]:
        """The rack of each of the block's hosts."""
        stored = block.racks or (DEFAULT_RACK,) * len(block.hosts)
        if self._racks is None:
            return stored
        return tuple([self._named_rack(self._racks, host) or rack for host, rack in zip(block.hosts, stored)])

    def _named_rack(self, racks: Racks, host: str) -> str | None:
        if host not in self._known:
            self._known[host] = racks.get(host) if isinstance(racks, Mapping) else racks(host)
        return self._known[host]

    def rank(self, blocks: Sequence[BlockLocation], start: int, end: int) -> Hosts:
        """As Hadoop's `getSplitHosts`: order the racks by how many of the bytes from `start` to `end` they hold,
        then the hosts within each, and keep as many as the last block has. Ties go to the first met.
        """
        in_rack: dict[str, int] = {}
        on_host: dict[str, dict[str, int]] = {}
        for block in blocks:
            share = min(end, block.offset + block.length) - max(start, block.offset)
            racks = self.racks(block)
            for rack in dict.fromkeys(racks):
                in_rack[rack] = in_rack.get(rack, 0) + share
            for host, rack in zip(block.hosts, racks):
                hosts = on_host.setdefault(rack, {})
                hosts[host] = hosts.get(host, 0) + share
        ranked = [host for rack in _most_first(in_rack) for host in _most_first(on_host[rack])]
        return tuple(ranked[: len(blocks[-1].hosts)])


def _most_first(shares: dict[str, int]) -> list[str]:
    return sorted(shares, key=shares.__getitem__, reverse=True)


def split_hosts(
    blocks: Sequence[BlockLocation], starts: list[int], ends: list[int], topology: Topology | None
) -> list[Hosts]:
    """The hosts of each range of one file: ranked in `topology`, or else those of its first byte."""
    if len(blocks) <= 1:
        return [blocks[0].hosts if blocks else ()] * len(starts)
    offsets = [block.offset for block in blocks]
    found = []
    for start, end in zip(starts, ends):
        first = bisect_right(offsets, start, 1) - 1
        if topology is None or (stop := bisect_left(offsets, end, first + 1)) == first + 1:
            found.append(blocks[first].hosts)
        else:
            found.append(topology.rank(blocks[first:stop], start, end))
    return found
