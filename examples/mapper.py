"""Word count as Hadoop runs it: plan from the job's settings, then run the mapper's loop over each split.

    python examples/mapper.py INPUT[,INPUT...]
"""

import sys
from collections import Counter

import fastsplit as fs


def run_mapper(reader, counts):
    while reader.next_key_value():
        map_record(reader.current_key, reader.current_value, counts)


def map_record(offset, line, counts):
    counts.update(line.split())


def main(inputs):
    conf = {
        "mapreduce.input.fileinputformat.inputdir": inputs,
        "mapreduce.input.fileinputformat.split.maxsize": "65536",
    }
    text = fs.TextInputFormat.from_conf(conf)
    counts = Counter()
    for split in text.get_splits():
        with text.create_record_reader(split) as reader:
            run_mapper(reader, counts)
    for word, count in sorted(counts.items()):
        print(word, count, sep="\t")


if __name__ == "__main__":
    main(sys.argv[1])
