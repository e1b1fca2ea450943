"""The manual: its examples run, its links lead somewhere, and it leaves out no public name or option."""

import gzip
import inspect
import json
import os
import re
import sys
from pathlib import Path

import pytest

import fastsplit as fs
from fastsplit.cli import COMMANDS
from support import command, run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "CHANGELOG.md"]
BLOCK = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)
RUN, SHOWN = ("python", "sh"), ("console", "json", "text")

# A page gets a process of its own, as its examples may register codecs, fork or import PyTorch.
RUNNER = """
    import json, subprocess, sys

    for language, code in json.load(sys.stdin):
        if language == "sh":
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
        else:
            exec(compile(code, sys.argv[1], "exec"))
"""


def examples(text):
    """The language and code of each block to run. Blank lines give the code the line numbers of its page."""
    blocks = [(block[1], "\n" * text.count("\n", 0, block.start(2)) + block[2]) for block in BLOCK.finditer(text)]
    assert {language for language, _ in blocks} <= {*RUN, *SHOWN}
    return [(language, code) for language, code in blocks if language in RUN]


def log(day):
    levels = ["INFO"] * 8 + ["WARN", "ERROR"]
    lines = (
        f"2023-06-0{day} 12:{i // 60:02}:{i % 60:02} {levels[i % 10]} request {i} by user{i % 7}" for i in range(1000)
    )
    return "".join(line + "\n" for line in lines).encode()


@pytest.fixture
def run_page(write, tmp_path):
    """Runs a page's examples in order, in one namespace, in a folder that has the files they speak of."""
    write(log(1), "logs/app-1.log")
    write(log(2), "logs/app-2.log")
    write(gzip.compress(log(3)), "logs/app-3.log.gz")
    write(
        b"id,name,note\n" + b"".join(b'%d,name%d,"one line\nand ""two"""\n' % (i, i) for i in range(100)), "table.csv"
    )
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return lambda page: run_python(
        RUNNER, page, input=json.dumps(examples(page.read_text())), cwd=tmp_path, env=environment
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(run_page, page):
    result = run_page(page)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("block", ["```python\n\nassert False\n```", "```sh\n\nfastsplit cat missing | cat\ntrue\n```"])
def test_a_broken_example_fails_its_page(run_page, write, block):
    assert run_page(Path(write(f"# Title\n{block}\n".encode(), "page.md"))).returncode == 1


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https://)([^)]+)\)", re.sub("`[^`]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_api_page_has_every_public_name_and_keyword():
    names = set(fs.__all__)
    for kind in (getattr(fs, name) for name in fs.__all__ if name != "LineIndex"):  # It has a page of its own.
        if inspect.isclass(kind) and not issubclass(kind, tuple):
            names.update(name for name in vars(kind) if name[0] != "_")
        if inspect.isclass(kind) and issubclass(kind, fs.FileInputFormat):
            parameters = inspect.signature(kind).parameters.values()
            names.update(each.name for each in parameters if each.kind is each.KEYWORD_ONLY)
    names.update(inspect.signature(fs.reference.LineRecordReader).parameters)  # The reading options.
    code = " ".join(re.findall("`([^`]*)`", prose(ROOT / "docs/api.md")))
    assert names - set(re.findall(r"\w+", code)) == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_the_command_page_has_every_option(name):
    option = re.compile(r"--[a-z][a-z-]+")
    options = set(option.findall(command(name, "--help", env={**os.environ, "COLUMNS": "999"}).stdout.decode()))
    assert len(options) > 20 and options - set(option.findall((ROOT / "docs/command.md").read_text())) == set()
