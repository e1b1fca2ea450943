"""Under any cuts, window size and back end, the splits' records are those of one sequential read."""

import csv
import io
import json
import re

from hypothesis import assume, given
from hypothesis import strategies as st

import fastsplit as fs
from support import BOM, cut, read, sizes, until_error, values

windows = st.sampled_from([1, 2, 3, 7, 64, 65, 1 << 17])
chunks = st.sampled_from([1, 2, 5, 64, 4096, None])
delimiters = st.sampled_from(
    [
        None,
        None,
        None,
        b"\n",
        b"\0",
        b"\r\n",
        b"\n\n",
        b"ab",
        b"aba",
        b"aab",
        b"aaa",
        b"\xc3\xa9",
        b"abababababab",
    ]
)


def texts(*pieces, most=30):
    """Short runs of awkward pieces, some repeated so that they cross a 64-byte block."""
    runs = st.tuples(st.sampled_from(pieces), st.sampled_from([1, 1, 1, 1, 1, 2, 3, 31, 64]))
    return st.lists(runs, max_size=most).map(lambda drawn: b"".join(piece * n for piece, n in drawn))


lines = texts(b"\n", b"\r", b"\r\n", b"a", b"b", b"ab", b"\0", b"\xc3\xa9", BOM)
line_options = st.fixed_dictionaries(
    {"delimiter": delimiters, "binary": st.booleans(), "skip_header": st.sampled_from([0, 0, 1, 3])},
    optional={"max_record_length": st.integers(0, 70), "mmap": st.booleans()},
).map(lambda options: {**options, "on_overlong": "skip"})


def cuts_in(data, draw):
    return draw.draw(st.lists(st.integers(0, len(data)), max_size=5), "cuts")


def resumed(input_format, split, every):
    """The split's records, read `every` at a time with a trip through JSON in between."""
    pairs = []
    while True:
        with input_format.create_record_reader(split) as reader:
            some = [pair for _, pair in zip(range(every), reader)]
            split = fs.InputSplit.from_dict(json.loads(json.dumps(reader.remaining().to_dict())))
        if not some:
            return pairs
        pairs += some


def check_every_interface(input_format, splits, expected):
    assert read(input_format, splits) == expected
    assert list(input_format.records()) == expected
    assert sum(input_format.create_record_reader(split).count() for split in splits) == len(expected)
    batches = [batch for split in splits for batch in input_format.create_record_reader(split).batches()]
    assert [value for batch in batches for value in batch.to_list()] == values(expected)
    assert [value for batch in batches for value in batch.to_arrow().to_pylist()] == values(expected)
    if not isinstance(input_format, fs.KeyValueTextInputFormat):
        assert [key for batch in batches for key in batch.positions] == [key for key, _ in expected]
    every = len(expected) // 4 + 1
    assert [pair for split in splits for pair in resumed(input_format, split, every)] == expected


@given(lines, line_options, windows, chunks, st.data())
def test_lines_match_the_reference_split_by_split(backend, write, data, options, window, chunk, draw):
    path = write(data)
    splits = cut(path, *cuts_in(data, draw))
    whole = fs.reference.LineRecordReader(cut(path)[0], **options)
    expected = list(whole)
    with sizes(window, chunk):
        skipped = 0
        for split in splits:
            reader = fs.LineRecordReader(split, **options)
            assert list(reader) == list(fs.reference.LineRecordReader(split, **options))
            skipped += reader.skipped
        assert skipped == whole.skipped
        check_every_interface(fs.TextInputFormat(path, **options), splits, expected)
        assert list(fs.TextInputFormat(io.BytesIO(data), **options).records()) == expected


@given(texts(b"\n", b"\r", b"a", b"b", b"\xc3\xa9", most=8), delimiters, windows)
def test_every_cut(backend, write, data, delimiter, window):
    data = data[:40]
    path = write(data)
    expected = data.splitlines() if delimiter is None else data.split(delimiter)
    if delimiter is not None and not expected[-1]:
        expected.pop()
    with sizes(window):
        text = fs.TextInputFormat(path, delimiter=delimiter, binary=True)
    for at in range(len(data) + 1):
        assert values(read(text, cut(path, at))) == expected
    assert values(read(text, cut(path, *range(len(data))))) == expected


@given(lines, delimiters, st.integers(0, 70), windows)
def test_an_overlong_record_raises_after_the_ones_before_it(write, data, delimiter, limit, window):
    path = write(data)
    pairs = list(fs.reference.LineRecordReader(cut(path)[0], delimiter=delimiter, binary=True))
    first = next((i for i, (_, value) in enumerate(pairs) if len(value) > limit), None)
    assume(first is not None)
    with sizes(window):
        text = fs.TextInputFormat(path, delimiter=delimiter, binary=True, max_record_length=limit)
    delivered, error = until_error(text.records(), fs.RecordTooLongError)
    assert (delivered, error.offset) == (pairs[:first], pairs[first][0])
    assert until_error(map(text.count, [1]), fs.RecordTooLongError)[1].offset == error.offset


@given(st.integers(0, 2**32), delimiters, st.sampled_from([3, 40, 900]), st.sampled_from([5000, 1 << 17]))
def test_inputs_of_many_strips(backend, write, seed, delimiter, mean, window):
    import random

    draw = random.Random(seed)
    endings = [delimiter] if delimiter else draw.choice([[b"\n"], [b"\r\n"], [b"\r"], [b"\n", b"\r", b"\r\n"]])
    records = (b"ab"[: draw.randint(1, 2)] * draw.randrange(mean) for _ in range(20_000 // mean))
    path = write(b"".join(record + draw.choice(endings) for record in records))
    expected = list(fs.reference.LineRecordReader(cut(path)[0], delimiter=delimiter))
    with sizes(window, 1 << 14):
        text = fs.TextInputFormat(path, delimiter=delimiter)
        assert read(text, text.get_splits(3)) == expected
        assert text.count(1) == text.count(2) == len(expected)


@given(lines, st.sampled_from(["a", "ab", "é"]), windows, st.data())
def test_key_value(write, data, separator, window, draw):
    path = write(data)
    expected = [line.partition(separator)[::2] for line in fs.reference.LineRecordReader(cut(path)[0]).values()]
    with sizes(window):
        pairs = fs.KeyValueTextInputFormat(path, separator=separator)
    check_every_interface(pairs, cut(path, *cuts_in(data, draw)), expected)


@given(lines, delimiters, st.integers(1, 40), st.integers(0, 2), windows)
def test_nline(write, data, delimiter, count, skip, window):
    path = write(data)
    options = {"delimiter": delimiter, "skip_header": skip}
    expected = list(fs.reference.LineRecordReader(cut(path)[0], **options))
    with sizes(window):
        nline = fs.NLineInputFormat(path, lines_per_split=count, **options)
    splits = nline.get_splits()
    groups = [expected[start : start + count] for start in range(0, len(expected), count)]
    assert [read(nline, [split]) for split in splits] == groups
    check_every_interface(nline, splits, expected)


@given(st.binary(max_size=200), st.integers(1, 9), st.integers(0, 2), windows, chunks, st.data())
def test_fixed_length(write, data, length, skip, window, chunk, draw):
    data = data[: len(data) - len(data) % length]
    path = write(data)
    expected = [(at, data[at : at + length]) for at in range(0, len(data), length)][skip:]
    with sizes(window, chunk):
        fixed = fs.FixedLengthInputFormat(path, record_length=length, skip_header=skip, codec=None)
        check_every_interface(fixed, cut(path, *cuts_in(data, draw)), expected)


patterns = st.sampled_from(["a", "^ab", r"\w{2}$", "(a|b)b", "[^a]", "é", "$", "(?i)A+b", r"a(?!b)", ".*b", ""])


@given(lines, patterns, st.integers(0, 1), st.sampled_from([4, 40, 1 << 30]), windows, chunks, st.data())
def test_multi_line(backend, write, data, pattern, skip, limit, window, chunk, draw):
    path = write(data)
    entries = []
    for key, line in fs.reference.LineRecordReader(cut(path)[0], binary=True):
        end = data.index(line, key + 3 * (key == 0 and data.startswith(BOM))) + len(line)
        if not entries or re.match(pattern, line[: limit + 1].decode(errors="replace")):
            entries.append([key, end])
        entries[-1][1] = end
    expected = [(key, data[key:end].removeprefix(b"" if key else BOM)) for key, end in entries][skip:]
    expected = [(key, value.decode()) for key, value in expected if len(value) <= limit]
    with sizes(window, chunk):
        options = {"skip_header": skip, "max_record_length": limit, "on_overlong": "skip"}
        multi = fs.MultiLineInputFormat(path, record_start=pattern, **options)
        check_every_interface(multi, cut(path, *cuts_in(data, draw)), expected)


def parse(text, **dialect):
    return [row for row in csv.reader(io.StringIO(text, newline=""), **dialect) if row]


tables = texts(b"\n", b"\r", b"\r\n", b"a", b",", b'"', b',"', b'",', b'""', b'"\n', b"\\", b";", b"\xc3\xa9")


@given(tables, st.sampled_from([None, "\\"]), st.booleans(), windows, chunks, st.data())
def test_csv_rows_agree_with_the_csv_module(backend, write, data, escape, bom, window, chunk, draw):
    data += b"a\n"  # At the end of the file, `csv` is odd about escapes.
    assume(not re.search(rb"\\[\r\n]", data) or escape is None or b'"' not in data)
    rows = parse(data.decode(), escapechar=escape)
    path = write(BOM * bom + data)
    with sizes(window, chunk):
        table = fs.CsvInputFormat(path, header=False, sep=",", escapechar=escape, max_split_size=17)
        if len(parse(data.decode() + "z\n", escapechar=escape)) == len(rows):
            assert "never closed" in str(until_error(table.records(), fs.CorruptDataError)[1])
            return
        expected = list(table.records())
        assert [parse(row + "\n", escapechar=escape) for row in values(expected)] == [[row] for row in rows]
        check_every_interface(table, table.get_splits(), expected)
        assert read(table, cut(path, *cuts_in(data, draw))) == expected


cells = st.text(alphabet='ab ,;\t|"\n\ré', max_size=5)


@given(st.integers(2, 4), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.data())
def test_csv_tables_need_no_separator_named(write, width, sep, ending, draw):
    rows = draw.draw(st.lists(st.lists(cells, min_size=width, max_size=width), max_size=8))
    header = [f"c{number}" for number in range(width)]
    written = []
    for row in [header, *rows]:
        csv.writer(out := io.StringIO(), delimiter=sep).writerow(row)
        written.append(out.getvalue().removesuffix("\r\n"))
    table = fs.CsvInputFormat(write("".join(row + ending for row in written).encode()), max_split_size=9)
    splits = table.get_splits()
    assert values(read(table, splits)) == written[1:]
    for split in splits:
        assert table.create_record_reader(split).header == written[0]
        assert parse(table.open_split(split).read().decode(), delimiter=sep)[0] == header


@given(
    st.integers(0, 2**32), delimiters, st.sampled_from([1, 2, 7, 100, 3000]), st.sampled_from([2, 40, 3000, 10**5])
)
def test_nline_groups_found_by_counting(backend, write, seed, delimiter, count, longest):
    import random

    draw = random.Random(seed)
    endings = [delimiter] if delimiter else draw.choice([[b"\n"], [b"\r\n"], [b"\r"], [b"\n", b"\r", b"\r\n"]])
    lengths = (int(longest * draw.random() ** 4) for _ in range(min(10**6 // longest, 6000)))
    path = write(b"".join(b"x" * length + draw.choice(endings) for length in lengths) + b"x" * draw.randrange(2))
    keys = [key for key, _ in fs.LineRecordReader(cut(path)[0], delimiter=delimiter)]
    with sizes(chunk=draw.choice([5000, None])):
        splits = fs.NLineInputFormat(path, lines_per_split=count, delimiter=delimiter).get_splits()
    assert [split.first for split in splits] == keys[::count]
