"""Plan over a simulated listing, and print the time and the peak memory.

    python benchmarks/planning.py CASE [SHARE OF THE FULL SIZE]
"""

import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

import fastsplit as fs

BLOCK = 128 << 20
HOSTS = [f"node{number}" for number in range(1000)]
RACKS = {host: f"/rack{number // 40}" for number, host in enumerate(HOSTS)}


class Case(NamedTuple):
    kind: type
    files: int
    size: int
    on_cluster: bool = False
    stored_block: int = BLOCK
    num_splits: int | None = None


CASES = {
    "text": Case(fs.TextInputFormat, 10**6, 1024),
    "combine": Case(fs.CombineTextInputFormat, 10**6, 1024),
    "whole": Case(fs.WholeFileInputFormat, 10**6, 1024),
    "combine-cluster": Case(fs.CombineTextInputFormat, 10**6, 1 << 20, True),
    "100TB": Case(fs.TextInputFormat, 10**4, 10**10, True),
    "100TB-ranked": Case(fs.TextInputFormat, 10**4, 10**10, True, BLOCK // 2, 1),  # Two blocks to a split.
}


def simulated(case, files):
    class Simulated(case.kind):
        def list_status(self):
            return [fs.FileStatus(f"/data/part-{n:07}", case.size, f"{n:x}:400:0:0") for n in range(files)]

        def is_splitable(self, path):
            return case.kind is not fs.WholeFileInputFormat

    class OnCluster(Simulated):
        def block_locations(self, file):
            offsets = enumerate(range(0, file.size, case.stored_block), int(file.path[-7:]))
            return [fs.BlockLocation(at, min(case.stored_block, file.size - at), replicas(n)) for n, at in offsets]

    return (OnCluster if case.on_cluster else Simulated)("/data", block_size=BLOCK, topology=RACKS)


def replicas(number):
    """As HDFS places them: one in one rack, and two in another."""
    other = (7 * number + 80) % 1000
    return HOSTS[number % 1000], HOSTS[other], HOSTS[other ^ 1]


def main(name, share="1"):
    case = CASES[name]
    files = int(case.files * float(share))
    start = time.perf_counter()
    splits = simulated(case, files).get_splits(case.num_splits)
    seconds = time.perf_counter() - start
    assert sum(split.length for split in splits) == files * case.size
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(f"planning, {name}: {files:,} files, {len(splits):,} splits, {seconds:.2f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
