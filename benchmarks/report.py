"""The table and the chart of a run."""

import json
import re
from typing import Any, NamedTuple

COLUMNS = ("Work", "Input", "MB/s", "Beside", "MB/s", "Ratio", "Goal")
GRID = "Wide"  # The results of a section that begins so are shown as a grid of ratios.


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

    @property
    def missed(self):
        return self.goal is not None and round(self.ratio, 2) < self.goal

    def cells(self):
        ours, theirs = (_figure(self.size / seconds / 1e6) for seconds in (self.seconds, self.peer_seconds))
        goal = "" if self.goal is None else f"{self.goal:g}x" + ", missed" * self.missed
        return self.work, self.input, ours, self.peer, theirs, f"{self.ratio:.2f}x", goal


def _figure(number):
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}"


def table(results):
    """The results in Markdown."""
    rows, grid, section = [COLUMNS], {}, None
    for result in results:
        if result.section.startswith(GRID):
            grid.setdefault(result.input, {})[result.work] = _figure(result.ratio) + "x"
            continue
        if section != (section := result.section):
            rows.append((f"**{section}**", *[""] * 6))
        rows.append(result.cells())
    tables = [_markdown(rows, "<<><>><")] if len(rows) > 1 else []
    if works := list({work: None for cells in grid.values() for work in cells}):
        rows = [(name, *(cells.get(work, "") for work in works)) for name, cells in grid.items()]
        tables.append(_markdown([("Ratio to the usual way", *works), *rows], "<" + ">" * len(works)))
    return "\n\n".join(tables)


def _markdown(rows, sides):
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["-" * (width - 1) + ("-" if side == "<" else ":") for width, side in zip(widths, sides)]
    return "\n".join(
        "| " + " | ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths)) + " |"
        for row in (rows[0], rule, *rows[1:])
    )


def chart(results, path):
    """A bar for each piece of work that has a goal, against the fastest peer that it has one for."""
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    hardest = {}
    for result in results:
        if result.goal is not None and not result.section.startswith(GRID):
            label = f"{result.work}: {result.input}".replace("`", "")
            hardest[label] = min(hardest.get(label, result), result, key=lambda each: each.ratio)
    shown = list(hardest.values())
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 8}):
        figure, axes = pyplot.subplots(figsize=(10, 1 + 0.19 * len(shown)), layout="constrained")
        colours = ["#d9822b" if result.missed else "#2b7bb9" for result in shown]
        bars = axes.barh(list(hardest), [result.ratio for result in shown], color=colours)
        axes.bar_label(bars, [f"{each.ratio:.1f}x {each.peer}".replace("`", "") for each in shown], padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", xlim=(0.2, 200), xlabel="Speed beside the peer. Orange: short of its goal.")
        axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5x", "1x", "2x", "5x", "10x", "20x"])
        axes.set_ylim(len(shown), -1)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None})


def append(results, path):
    with path.open("a") as file:
        file.writelines(json.dumps(result) + "\n" for result in results)


def load(path):
    return [Result(*json.loads(line)) for line in path.read_text().splitlines()]


def save(results, root, publish):
    """Draw the chart. A partial run replaces just its own rows of the results that are kept under build/."""
    kept = root / "build" / "bench-results.jsonl"
    kept.parent.mkdir(exist_ok=True)
    append(results, kept)
    merged = list({result[:4]: result for result in load(kept)}.values())
    sections = list({result.section: None for result in merged})
    merged.sort(key=lambda result: sections.index(result.section))
    chart(merged, root / ("docs" if publish else "build") / "performance.svg")
    if publish:
        page = root / "docs" / "performance.md"
        measured = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- end of measured -->)", re.DOTALL)
        page.write_text(measured.sub(lambda _: f"\n{table(merged)}\n\n", page.read_text()))
