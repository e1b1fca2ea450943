"""A stale or damaged index gives an error, and never a wrong record or a signal."""

import contextlib
import os
import struct
from binascii import crc32
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from compressed import units
from fastsplit.index import saved
from support import BOM, run_python

LINES = [f"line {number:04}" for number in range(400)]
TEXT = "".join(line + "\n" for line in LINES).encode()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """An index over a plain file and a compressed one, and the place of each record."""
    folder = tmp_path_factory.mktemp("sound")
    (folder / "a").write_bytes(BOM + TEXT)
    (folder / "b").write_bytes(b"".join(units("zstd", TEXT[:1505], TEXT[1505:3000], TEXT[3000:])))
    input = fs.TextInputFormat(folder)
    index = fs.LineIndex.build(input, save_to=folder / "_index")
    places = [(batch.path, key) for batch in input.batches() for key in batch.positions.tolist()]
    return folder / "_index", places, index.splits(5)


def edits(size):
    place = st.integers(0, size) | st.integers(size - 600, size)
    return st.lists(st.tuples(place, st.binary(min_size=1, max_size=9) | place), min_size=1, max_size=3)


def edited(data, changes):
    """Each change overwrites a place with bytes, or with two entries' worth from another place."""
    data = bytearray(data)
    for at, change in changes:
        new = change if isinstance(change, bytes) else data[change - (change - at) % 7 :][:14]
        data[at : at + len(new)] = new
    return data


def use_in_every_way(path, places, splits):
    """Yield each answer that the index gives, beside the right one."""
    with contextlib.suppress(fs.FastsplitError), fs.LineIndex.load(path) as index:
        questions = [(len, 800), (list, LINES * 2), (lambda index: index.splits(5), splits)]
        questions += [(lambda index, n=n: index[n], LINES[n % 400]) for n in range(800)]
        questions += [(lambda index, n=n: index.locate(*places[n]), n) for n in range(0, 800, 37)]
        for question, right in questions:
            with contextlib.suppress(fs.FastsplitError):
                yield question(index), right


def test_a_sound_index_answers_every_question(sound):
    assert [given == right for given, right in use_in_every_way(*sound)] == [True] * 825


@given(st.data())
def test_damage_anywhere_never_gives_a_wrong_answer(sound, data):
    path, *expected = sound
    whole = path.read_bytes()
    damaged = edited(whole, data.draw(edits(len(whole))))[: data.draw(st.none() | st.integers(0, len(whole)))]
    (copy := path.with_name("_damaged")).write_bytes(damaged)
    assert all(given == right for given, right in use_in_every_way(copy, *expected))


@given(st.data())
def test_nonsense_under_a_fitting_checksum_stays_in_bounds(sound, data):
    path, *expected = sound
    whole = path.read_bytes()
    rows_size, text_size, _ = saved.FOOTER.unpack(whole[-saved.FOOTER.size :])
    rows_at = len(whole) - saved.FOOTER.size - text_size - rows_size
    field = st.integers(0, rows_size // 4 - 1).map(lambda word: rows_at + 4 * word)
    number = st.sampled_from([0, 1, 3, 399, 401, 8193, 2**31 - 1, 2**32 - 1]).map(struct.Struct("<I").pack)
    damaged = edited(whole, data.draw(st.lists(st.tuples(field, number), min_size=1, max_size=3)))
    damaged[-4:] = struct.pack("<I", crc32(damaged[rows_at : -saved.FOOTER.size]))
    (copy := path.with_name("_nonsense")).write_bytes(damaged)
    list(use_in_every_way(copy, *expected))  # Any other exception fails the test, as does a report from ASan.


def test_a_damaged_entry_is_named_and_is_not_saved(sound, tmp_path):
    (path := tmp_path / "index").write_bytes(edited(sound[0].read_bytes(), [(saved.HEADER.size + 7 * 9 + 4, b"??")]))
    index = fs.LineIndex.load(path)
    assert index[10] == LINES[10]
    for use in (lambda: index[9], lambda: index.save(tmp_path / "copy"), lambda: index.locate(*sound[1][0])):
        with pytest.raises(fs.CorruptDataError, match=f"{path}: the index is damaged.*Build the index again"):
            use()


def test_other_files_and_newer_formats(sound, write, tmp_path):
    newer = edited(sound[0].read_bytes(), [(8, b"\x02")])
    os.mkfifo(tmp_path / "pipe")
    for path, kind, problem in [
        (write(newer, "newer"), fs.UnsupportedFormatError, "version 2.*Upgrade"),
        (write(TEXT), fs.CorruptDataError, "not a fastsplit index"),
        (tmp_path / "pipe", fs.CorruptDataError, "not a fastsplit index"),
        (tmp_path / "absent", FileNotFoundError, "absent"),
        ("memory://index", fs.ConfigError, "must be local"),
    ]:
        with pytest.raises(kind, match=problem):
            fs.LineIndex.load(path)


def test_the_format_has_not_changed(write, tmp_path):
    fs.LineIndex.build(write(b"ab\r\n" + b"0123456789" * 15 + b"\n"), save_to=tmp_path / "index")
    assert (tmp_path / "index").read_bytes()[:62] == bytes.fromhex(
        "896673696e646578 0100000000000000"
        "000000f9ebd7f3 040040294221ae"
        "0000000000000000 9a00000000000000 00000000 02000000 00000000 a0da6b21"
    )


def append(path):
    with open(path, "ab") as file:
        file.write(b"more\n")


def rewrite_later(path):
    Path(path).write_bytes(TEXT.upper())
    os.utime(path, (1, 1))


@pytest.mark.parametrize("change", [append, rewrite_later, os.unlink, lambda path: os.truncate(path, 10)])
def test_a_stale_index_does_not_load(write, tmp_path, change):
    fs.LineIndex.build(path := write(TEXT), save_to=tmp_path / "index")
    change(path)
    with pytest.raises(fs.FileChangedError, match=f"{path}: the file changed.*Build the index again"):
        fs.LineIndex.load(tmp_path / "index")


def test_a_file_that_grows_under_a_loaded_index_reads_as_it_was(write):
    index = fs.LineIndex.build(path := write(TEXT[:-1]))
    append(path)
    assert index[:] == LINES and index[-1] == LINES[-1]


@pytest.mark.parametrize("mmap", [True, False])
def test_a_change_that_leaves_size_and_time_alone(write, mmap):
    index, before = fs.LineIndex.build(path := write(TEXT * 5), mmap=mmap), os.stat(path)
    assert index[1000] == LINES[200]
    with open(path, "r+b") as file:
        os.pwrite(file.fileno(), b"X", 10_002)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(fs.FileChangedError, match="offset 10000"):
        index[1000]


@pytest.mark.parametrize("victim, kind", [("input", "FileChangedError"), ("index", "CorruptDataError")])
def test_truncation_under_a_loaded_index_raises(write, tmp_path, victim, kind):
    code = """
        import faulthandler, os, sys, fastsplit as fs
        data, saved, victim = sys.argv[1:]
        index = fs.LineIndex.build(data, save_to=saved)
        index[0]
        faulthandler.enable()  # It takes over SIGBUS, as a PyTorch worker does.
        os.truncate(victim, 105)
        for key in (-1, 300, 12, slice(None)):  # Pages that are gone, and the zeros in the last one.
            try:
                print(index[key])
            except fs.FastsplitError as error:
                print(type(error).__name__)
    """
    result = run_python(code, write(TEXT * 100), tmp_path / "index", tmp_path / victim)
    assert (result.stdout.split(), result.returncode) == ([kind] * 4, 0)


def test_lookups_that_race_with_rewrites(write, tmp_path):
    code = """
        import os, signal, sys, fastsplit as fs
        index = fs.LineIndex.build(sys.argv[1], save_to=sys.argv[2])
        index[0]
        files, parent = {path: open(path, "rb").read() for path in sys.argv[1:]}, os.getpid()
        if (child := os.fork()) == 0:
            while os.getppid() == parent:
                for path, data in files.items():
                    for content in (data.upper(), data):
                        with open(path, "wb") as file:
                            file.write(content)
            os._exit(0)
        errors = number = 0
        try:
            while errors < 3000:
                number = (number + 7919) % len(index)
                try:
                    assert index[number] == f"line {number % 400:04}"
                except fs.FastsplitError:
                    errors += 1
        finally:
            os.kill(child, signal.SIGKILL)
    """
    result = run_python(code, write(TEXT * 100), tmp_path / "index")
    assert (result.stderr, result.returncode) == ("", 0)
