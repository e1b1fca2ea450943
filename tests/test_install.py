"""The package as users get it: built from an sdist and from a git URL, and run far from the checkout."""

import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from compressed import UNITS, log_lines, units
from support import require

ROOT = Path(__file__).parent.parent
PIP = sys.executable, "-m", "pip"
# Nothing may lead back to the checkout. Unoptimised kernels compile several times sooner.
ENVIRONMENT = {**os.environ, "PYTHONPATH": "", "FASTSPLIT_CFLAGS": "-O0"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, timeout=600)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The wheel that pip makes, and then installs, when it is given each source."""
    require("git")
    folder = tmp_path_factory.mktemp("sources")
    repository = folder / "fastsplit.git"
    # A repository of the working tree, so that edits are tested before they are committed.
    git = "git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test"
    run("git", "init", "--bare", repository, cwd=folder)
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Test", cwd=ROOT)

    def sdist():
        run("git", "clone", repository, "clone", cwd=folder)
        run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir=.", "clone", cwd=folder)
        return next(folder.glob("*.tar.gz"))

    def wheel(name):
        offline = "--no-index", "--no-deps", "--no-build-isolation", "--check-build-dependencies", "--no-cache-dir"
        run(*PIP, "wheel", *offline, f"--wheel-dir={name}", sources[name](), cwd=folder)
        return next(folder.glob(f"{name}/*.whl"))

    sources = {"sdist": sdist, "git": lambda: f"git+{repository.as_uri()}"}
    with ThreadPoolExecutor() as pool:
        return dict(zip(sources, pool.map(wheel, sources)))


def lend_requirements(package, site):
    """Link what a plain install of `package` would fetch, and no more, from this environment into `site`."""
    for requirement in map(Requirement, package.requires or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            library = distribution(requirement.name)
            for top in {file.parts[0] for file in library.files} - {"..", "__pycache__", *os.listdir(site)}:
                (site / top).symlink_to(library.locate_file(top))
            lend_requirements(library, site)


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_a_plain_install_reads_every_codec(wheels, tmp_path, write, source):
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True)
    python, site = prefix / "bin/python", Path(sysconfig.get_path("platlib", "venv", {"platbase": prefix}))
    run(*PIP, f"--python={python}", "install", "--no-index", "--no-deps", wheels[source], cwd=tmp_path)
    lend_requirements(next(Distribution.discover(name="fastsplit", path=[str(site)])), site)
    assert run(python, "-c", "import fastsplit; print(fastsplit.__file__)", cwd=tmp_path).startswith(bytes(site))

    text = log_lines(500)
    write(text, "logs/plain")
    for codec, (suffix, _) in UNITS.items():
        write(b"".join(units(codec, text[:4000], text[4000:])), f"logs/{codec}{suffix}")
    command, files = prefix / "bin/fastsplit", 1 + len(UNITS)
    assert run(command, "cat", "logs", "--max-split-size=1KiB", cwd=tmp_path) == text * files
    counts = run(command, "run", "logs", "--no-progress", "--", "wc", "-l", cwd=tmp_path)
    assert sum(map(int, counts.split())) == 500 * files


def test_a_wheel_holds_the_modules_their_types_and_nothing_else(wheels):
    package = ROOT / "src"
    files = [file for pattern in ("*.py", "*.pyi", "py.typed") for file in package.rglob(pattern)]
    files += [kernel.with_suffix(sysconfig.get_config_var("EXT_SUFFIX")) for kernel in package.rglob("*.pyx")]
    for wheel in wheels.values():
        with zipfile.ZipFile(wheel) as archive:
            held = {name for name in archive.namelist() if ".dist-info/" not in name}
        assert held == {str(file.relative_to(package)) for file in files}


def test_every_library_has_an_upper_bound():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    lists = settings["build-system"]["requires"], project["dependencies"], *project["optional-dependencies"].values()
    for requirement in (Requirement(line) for lines in lists for line in lines):
        assert requirement.name == "fastsplit" or {"<", "=="} & {each.operator for each in requirement.specifier}
