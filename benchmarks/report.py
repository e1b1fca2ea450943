"""The table and the chart of a run."""

from typing import Any, NamedTuple

COLUMNS = ("Work", "Input", "MB/s", "Beside", "MB/s", "Ratio", "Goal")


class Timed(NamedTuple):
    seconds: float
    answer: Any


class Result(NamedTuple):
    section: str
    work: str
    input: str
    peer: str
    size: int
    seconds: float
    peer_seconds: float
    goal: float | None

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds

    def cells(self):
        ours, theirs = (_figure(self.size / seconds / 1e6) for seconds in (self.seconds, self.peer_seconds))
        goal = "" if self.goal is None else f"{self.goal:g}x" + (", missed" if round(self.ratio, 2) < self.goal else "")
        return self.work, self.input, ours, self.peer, theirs, f"{self.ratio:.2f}x", goal


def _figure(number):
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}"


def table(results):
    rows, section = [COLUMNS], None
    for result in results:
        if section != (section := result.section):
            rows.append((f"**{section}**", *[""] * 6))
        rows.append(result.cells())
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * (width - 1) + ("-" if side == "<" else ":") for width, side in zip(widths, "<<><>><")])
    return "\n".join(
        "| " + " | ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<><>><", widths)) + " |"
        for row in rows
    )


def save(results, root, publish):
    pass
