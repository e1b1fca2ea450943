"""A format of one's own: JSON Lines, read as objects. Listing, splitting and decompression are inherited.

    python examples/own_format.py INPUT
"""

import json
import sys

import fastsplit as fs


class JsonRecordReader(fs.RecordReader):
    def __init__(self, lines):
        self.lines = lines

    def __iter__(self):
        for position, line in self.lines:
            if line.strip():
                yield position, json.loads(line)

    def close(self):
        self.lines.close()


class JsonInputFormat(fs.TextInputFormat):
    def create_record_reader(self, split):
        return JsonRecordReader(super().create_record_reader(split))


if __name__ == "__main__":
    events = JsonInputFormat(sys.argv[1], max_split_size="1MiB")
    fields = {field for event in events.values() for field in event}
    print(events.count(), "objects, with the fields", *sorted(fields))
