"""Runs the benchmarks and prints one table. Arguments other than --publish go to pytest.

Each module has a process of its own, so that what one imports does not weigh on another's timings.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import report

MODULES = "text conditions codecs formats hadoop output index parallel engines torch stores wide".split()
NOTHING_SELECTED = 5

os.environ.pop("PYTHONUNBUFFERED", None)  # It would slow the peers that print.
folder = Path(__file__).absolute().parent
arguments = [argument for argument in sys.argv[1:] if argument != "--publish"]
with tempfile.NamedTemporaryFile() as file:
    options = ["--quiet", "--benchmark-quiet", f"--results={file.name}", *arguments]
    statuses = {
        subprocess.run([sys.executable, "-m", "pytest", folder / f"bench_{module}.py", *options]).returncode
        for module in MODULES
    }
    results = report.load(Path(file.name))
if results:
    print("\n" + report.table(results))
    report.save(results, folder.parent, publish="--publish" in sys.argv)
sys.exit(bool(statuses - {0, NOTHING_SELECTED}))
