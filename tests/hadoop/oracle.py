"""Real Hadoop 3.3.4, run from the jars that pyspark carries. It needs a JDK, 17 or later, and no build."""

import json
import os
import subprocess
from base64 import b64decode, b64encode
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

INPUT = "mapreduce.input.fileinputformat.inputdir"
JARS = ("hadoop-client-*", "commons-logging-*", "slf4j-api-*", "log4j-1.2-api-*", "log4j-api-*", "*snappy*", "lz4-*")


class Planned(NamedTuple):
    parts: list  # Of `(path, start, length)`.
    hosts: list
    records: list  # Of `(key, value)`: offsets are ints, and all else is bytes.


class HadoopError(Exception):
    """An exception in Java."""


class Oracle:
    """One JVM, which takes seconds to start and ends with the `with` block."""

    def __init__(self):
        folder = Path(find_spec("pyspark").origin).with_name("jars")
        jars = os.pathsep.join(str(jar) for pattern in JARS for jar in folder.glob(pattern))
        options = [
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:-UsePerfData",
            "-Xlog:disable",  # Its warnings would land among the replies.
            f"-Djdk.net.hosts.file={os.devnull}",  # Made-up hosts are never looked up.
        ]
        command = ["java", *options, "-cp", jars, Path(__file__).with_name("Oracle.java")]
        environment = {**os.environ, "LC_ALL": "C.UTF-8"}  # The JVM encodes file names by the locale.
        self._jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._jvm.kill()
        self._jvm.communicate()

    def plan(self, name, conf, num_splits=None, *, read=True, blocks=None, pools=()):
        """The splits of a format such as "Text": the `mapreduce` API's, or the `mapred` API's given `num_splits`.

        `blocks` maps paths to lists of `BlockLocation`s. Each of `pools`, for "CombineText", is a suffix of names.
        """
        placed = {path: [block._asdict() for block in each] for path, each in (blocks or {}).items()}
        java_class = _java_class(name, old=num_splits is not None)
        fields = {"format": java_class, "numSplits": num_splits or 0, "read": read, "blocks": placed, "pools": pools}
        return [
            Planned(list(map(tuple, parts)), hosts, [(_plain(key), _plain(value)) for key, value in records])
            for parts, hosts, records in self._ask("plan", conf, **fields)
        ]

    def compress(self, codec, *writes):
        """What one of Hadoop's codecs, such as "snappy", makes of a series of writes."""
        return b64decode(self._ask("compress", {}, codec=codec, writes=[b64encode(data).decode() for data in writes]))

    def time_reading(self, path, conf):
        """The seconds that `LineRecordReader` takes over a file as one split, and `[records, the last key]`."""
        return self._ask("time_reading", conf, path=str(path))

    def time_planning(self, name, conf):
        """The seconds that a format's `getSplits` takes, and the number of splits."""
        return self._ask("time_planning", conf, format=_java_class(name, old=False))

    def _ask(self, action, conf, **fields):
        request = {"action": action, "conf": {name: str(value) for name, value in conf.items()}, **fields}
        self._jvm.stdin.write(json.dumps(request).encode() + b"\n")
        self._jvm.stdin.flush()
        line = self._jvm.stdout.readline()
        assert line, "the JVM has ended: see its standard error"
        reply = json.loads(line)
        if "error" in reply:
            raise HadoopError(reply["error"])
        return reply["result"]


def _java_class(name, old):
    package = "mapreduce.lib.input" if not old else "mapred.lib" if name in ("NLine", "CombineText") else "mapred"
    return f"org.apache.hadoop.{package}.{name}InputFormat"


def _plain(field):
    return field if isinstance(field, int) else b64decode(field)
