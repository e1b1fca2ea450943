"""Finds every nth record by counting, which needs neither a copy of the bytes nor the bounds of each record."""

cimport cython
from libc.stdint cimport uint8_t

from fastsplit._kernels.finders cimport Finder
from fastsplit._kernels.scanner cimport Scanner
from fastsplit._kernels.window cimport Window, record_position

cdef enum:
    MOST_MARKS = 4096  # In one leap.
    LONGEST_PROBE = 256 << 10  # A probe that overshoots is counted again, and should still be in the cache.


@cython.final
cdef class GroupCounter(Finder):
    """Counts as `finder` does, but in runs that end just where groups of `size` records do."""

    cdef Finder finder
    cdef Py_ssize_t size
    cdef Py_ssize_t ahead  # How many records come before the next group.
    cdef Py_ssize_t length  # How many bytes the latest count took in.
    cdef Py_ssize_t marks[MOST_MARKS]  # The offsets in them at which groups begin.
    cdef Py_ssize_t marked

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        """Probe for a little less than the rest of the group, judging by the records so far. Keep every count
        that does not overshoot, and bisect after one that does.
        """
        cdef Py_ssize_t probe, cut, records, wanted, done = 0, total = 0, ahead = self.ahead
        cdef Py_ssize_t too_short = 0, too_long = 0  # Lengths from `done`, or 0 while none is known.
        cdef double guess
        self.marked = 0
        while self.marked < MOST_MARKS:
            wanted = ahead or self.size
            if too_long:
                probe = (too_short + too_long) // 2
            else:
                guess = min((0.95 * wanted + 0.5) * (done + 1) / (total + 1), <double>LONGEST_PROBE)
                probe = min(max(<Py_ssize_t>guess, 2 * too_short + 2), length[0] - done)
            if probe <= too_short:
                break
            cut = probe
            records = self.finder.count_whole(data + done, &cut)
            if records == 0:
                too_short = probe
            elif records > wanted:
                too_long = probe
            else:
                if ahead == 0:
                    self.marks[self.marked] = done
                    self.marked += 1
                done, total, ahead = done + cut, total + records, wanted - records
                too_short, too_long = 0, too_long - cut if too_long and ahead else 0
        length[0] = self.length = done
        return total


def group_starts(Scanner scanner not None, Py_ssize_t size):
    """The positions of records 0, `size`, `2 * size` and so on. It uses the scanner up."""
    cdef GroupCounter counter = GroupCounter()
    cdef Window window
    cdef Py_ssize_t i, passed, base
    cdef list starts = []
    counter.finder, counter.size = scanner.finder, size
    while True:
        window = scanner.window_before_leap()
        if window is None:
            return starts
        i = counter.ahead
        while i < window.count:
            starts.append(record_position(window, i))
            i += size
        counter.ahead = i - window.count
        window = None  # So that the scanner can use it again.
        passed = scanner.leap(counter)
        if passed:
            base = scanner.chunk_position + scanner.consumed - counter.length
            for i in range(counter.marked):
                starts.append(base + counter.marks[i])
            counter.ahead += counter.marked * size - passed
