"""The harness: each benchmark races fastsplit against its peers, and one table reports the ratios."""

import os
import time
from pathlib import Path

import pytest

import report
from inputs import Inputs
from report import Result, Timed


def pytest_addoption(parser):
    parser.addoption("--data", default="build/bench-data", help="where the generated inputs are kept")
    parser.addoption("--rounds", type=int, default=3, help="timed runs of each contender")
    parser.addoption("--results", default=os.devnull, help="a file to add the results to")


@pytest.fixture(scope="session")
def inputs(request):
    return Inputs(Path(request.config.getoption("--data")))


@pytest.fixture
def race(benchmark, request):
    """`race(work, input, ours, peers, size)` times `ours()` and each peer, turn about, and keeps the best times.

    `peers` maps a name to `(function, the ratio aimed at or None)`. Every function returns its answer, and the
    answers must agree. One that is timed elsewhere, as in a JVM, returns `Timed(seconds, answer)`.
    """

    def race(work, input, ours, peers, size, *, before=lambda: None, rounds=None):
        before()
        answer = ours()  # This also warms the page cache.
        times = {name: [] for name in peers}

        def run_peers():
            for name, (peer, _) in peers.items():
                before()
                start = time.perf_counter()
                result = peer()
                seconds, result = result if isinstance(result, Timed) else (time.perf_counter() - start, result)
                assert result == answer, f"{name} gives {result!r}, and fastsplit {answer!r}"
                times[name].append(seconds)
            before()

        rounds = rounds or request.config.getoption("--rounds")
        assert benchmark.pedantic(ours, setup=run_peers, rounds=rounds) == answer
        benchmark.extra_info["peers"] = times
        section = request.module.__doc__.partition("\n")[0].rstrip(".")
        for name, (_, goal) in peers.items():
            result = Result(section, work, input, name, size, benchmark.stats["min"], min(times[name]), goal)
            report.append([result], Path(request.config.getoption("--results")))

    return race
