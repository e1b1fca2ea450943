"""The scanner: chunks of decoded bytes in, windows of whole records out.

A chunk is `(position, bytes-like)`, of any size and from any store or codec. The scanner copies chunks into
a window, has a `Finder` mark the records, and carries the unfinished one over to the next window:

    window   | record | record | record | open record ...|
                                        ^ starts[count]  ^ size
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memcpy, memset

from fastsplit._kernels.finders cimport STRIP, end_record
from fastsplit._kernels.maps cimport run_on
from fastsplit._kernels.window cimport PADDING, field, record_position

from fastsplit.errors import RecordTooLongError


@cython.final
cdef class Rules:
    """What stays the same from one file to the next."""

    def __cinit__(self, Decoder decoder not None, max_length, skip_overlong, window_size, separator):
        self.decoder = decoder
        self.max_length = max_length
        self.skip_overlong = skip_overlong
        self.window_size = window_size
        self.separator = separator

    def __reduce__(self):
        return Rules, (self.decoder, self.max_length, self.skip_overlong, self.window_size, self.separator)


cdef struct Fill:
    PyObject* finder
    PyObject* window
    const uint8_t* source
    Py_ssize_t length
    bint out_of_memory


cdef void copy_and_find(void* argument) nogil:
    cdef Fill* job = <Fill*>argument
    cdef Py_ssize_t step, done = 0
    while done < job.length:
        step = min(<Py_ssize_t>STRIP, job.length - done)
        if not (<Window>job.window).reserve_records(step + 1):
            job.out_of_memory = True
            return
        append(<Window>job.window, job.source + done, step)
        done += step
        (<Finder>job.finder).upcoming = job.source + done
        (<Finder>job.finder).find(<Window>job.window)


cdef inline void append(Window window, const uint8_t* source, Py_ssize_t length) nogil:
    memcpy(window.data + window.size, source, length)
    window.size += length
    memset(window.data + window.size, 0, PADDING)


cdef struct Leap:
    PyObject* finder
    const uint8_t* source
    Py_ssize_t length
    Py_ssize_t records


cdef void count_in_place(void* argument) nogil:
    cdef Leap* job = <Leap*>argument
    job.records = (<Finder>job.finder).count_whole(job.source, &job.length)


@cython.final
cdef class Scanner:
    """An iterator of windows over `chunks`, which begin and end with a record.

    `verify`, if given, is called after bytes are read and before they are trusted, and raises if the file
    has changed. `at_top` says that the chunks begin the file, where a byte order mark may stand.
    """

    def __cinit__(self, Finder finder not None, Rules rules not None, chunks, str path, verify, bint at_top):
        self.finder = finder
        self.rules = rules
        self.chunks = iter(chunks)
        self.path = path
        self.verify = verify
        self.at_top = at_top and finder.drops_bom
        self.window = Window.__new__(Window)
        self.open_at = -1

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def __iter__(self):
        return self

    def __next__(self):
        window = self.next_window(self.rules.window_size)
        if window is None:
            raise StopIteration
        return window

    def skip(self, Py_ssize_t records):
        """Pass over that many records, whatever they hold."""
        cdef Py_ssize_t dropped
        self.skipping = True
        while records and self.advance(self.short_step()):
            dropped = min(records, self.window.count)
            self.window.drop(dropped)
            self.discarding = False
            records -= dropped
        self.skipping = False

    def take(self):
        """Remove the next record that is not empty. Return its value and its bytes with the delimiter."""
        cdef Window window
        taken = None
        while taken is None and self.advance(self.short_step()):
            window = self.window
            if self.discarding or window.ends[0] - window.starts[0] > self.rules.max_length:
                raise self.too_long(0)
            if window.ends[0] > window.starts[0]:
                value = field(window, 0, window.starts[0], window.ends[0])
                taken = value, window.data[window.starts[0]:window.starts[1]]
            window.drop(1)
        return taken

    def seek(self, int64_t position):
        """Pass over the records before `position`. Return that of the next one, or of the end."""
        cdef Py_ssize_t low, high, middle
        while self.advance(self.rules.window_size):
            low, high = 0, self.window.count
            while low < high:
                middle = (low + high) // 2
                if record_position(self.window, middle) < position:
                    low = middle + 1
                else:
                    high = middle
            self.window.drop(low)
            self.discarding = self.discarding and not low
            if self.window.count and not self.discarding:
                break
            self.skip(self.discarding)
        return self.position

    @property
    def position(self):
        """The position of the next record, after `skip`, `take` or `seek`."""
        return record_position(self.window, 0)

    cdef inline Py_ssize_t short_step(self):
        return min(self.rules.window_size, <Py_ssize_t>1024)

    cdef bint next_chunk(self) except -1:
        """Make sure that the chunk has bytes left. False at the end of the input."""
        while self.consumed == self.view.len:
            PyBuffer_Release(&self.view)
            self.chunk = None
            self.consumed = self.view.len = self.no_leap_before = 0
            item = next(self.chunks, None)
            if item is None:
                return False
            self.chunk_position, self.chunk = item
            PyObject_GetBuffer(self.chunk, &self.view, PyBUF_SIMPLE)
        return True

    cdef int turn_window(self) except -1:
        """Move the open record to the start of a window that no one else holds."""
        cdef Py_ssize_t offset = self.open_at if self.open_at >= 0 else self.window.starts[0]
        if offset == 0 and self.open_at < 0:
            return 0
        if self.spare is None or (<PyObject*>self.spare).ob_refcnt > 1:
            self.spare = Window.__new__(Window)
        self.spare.carry_from(self.window, offset)
        self.window, self.spare = self.spare, self.window
        self.finder.shift(offset)
        self.open_at = -1
        return 0

    cdef int fill(self, Py_ssize_t most) except -1:
        """Append up to `most` bytes of the chunk to the window, and find the records in them."""
        cdef Fill job
        job.finder, job.window = <PyObject*>self.finder, <PyObject*>self.window
        job.source = <const uint8_t*>self.view.buf + self.consumed
        job.length = min(most, self.view.len - self.consumed)
        job.out_of_memory = False
        self.window.reserve(self.window.size + job.length)
        self.window.mark(self.chunk_position + self.consumed)
        if job.length <= STRIP and type(self.chunk) is bytes:
            copy_and_find(&job)  # Too little work to give up the GIL for.
        else:
            run_on(self.chunk, copy_and_find, &job)
        if job.out_of_memory:
            raise MemoryError
        self.consumed += job.length
        return 0

    cdef bint advance(self, Py_ssize_t step) except -1:
        """Scan, `step` bytes at first, until the window holds records not yet given out."""
        cdef Window window
        while self.open_at >= 0 or self.window.count == 0:
            if self.error is not None:
                raise self.error
            if self.at_end:
                return False
            PyErr_CheckSignals()
            self.at_end = not self.next_chunk()
            if not (self.at_end and self.open_at == self.window.size):
                self.turn_window()
                window = self.window
                window.decoder, window.separator = self.rules.decoder, self.rules.separator
                window.path, window.key = self.path, self.key
                if not self.at_end:
                    self.fill(step)
                    step = max(step, min(2 * step, self.rules.window_size))
            if self.verify is not None:
                self.verify()
            if self.open_at >= 0:
                return False
            if self.at_top and window.size >= 2 and window.data[0] >= 0xfe:
                self.rules.decoder.check_top(self.path, window.data[:2])
            if self.at_end:
                window.reserve(window.size)
                if not window.reserve_records(2):
                    raise MemoryError
                self.finder.finish(window, 3 * (self.at_top and starts_with_bom(window, window.size)))
            self.finder.review(window, self.at_end)
            if self.at_end and self.discarding and window.count == 0:
                end_record(window, window.size, window.size)
            if window.count == 0:
                self.curb_open_record()
            elif self.at_top:
                self.at_top = False
                if starts_with_bom(window, window.ends[0]):
                    window.bom = window.starts[0] = 3
        return True

    cdef int curb_open_record(self) except -1:
        """Raise, or let go of its bytes, once the open record is sure to be too long."""
        cdef Py_ssize_t settled = self.finder.settled()
        if self.discarding or settled - 3 * self.at_top > self.rules.max_length:
            if not (self.rules.skip_overlong or self.skipping):
                raise self.too_long(0)
            self.window.carry_from(self.window, settled)
            self.finder.shift(settled)
            self.discarding, self.at_top = True, False
        return 0

    cdef int vet(self) except -1:
        """Take out of the window the records that are not to be delivered."""
        cdef Window window = self.window
        cdef Py_ssize_t i, length, kept = 0
        if window.size <= self.rules.max_length and not self.discarding and not self.finder.drops_empty:
            return 0
        for i in range(window.count):
            length = window.ends[i] - window.starts[i]
            if length > self.rules.max_length or self.discarding:
                if not self.rules.skip_overlong:
                    self.error = self.too_long(i)
                    window.count = i
                    break
                self.discarding = False
                self.skipped += 1
                if window.gaps is None:
                    window.gaps = []
                window.gaps.append((window.starts[i], window.starts[i + 1]))
            elif length or not self.finder.drops_empty:
                window.starts[kept], window.ends[kept] = window.starts[i], window.ends[i]
                kept += 1
            if kept == 0:
                window.bom = 0
        window.starts[kept] = window.starts[window.count]
        window.count = kept
        return 0

    cdef object too_long(self, Py_ssize_t record):
        return RecordTooLongError(
            f"the record is longer than max_record_length, {self.rules.max_length} bytes",
            self.path,
            record_position(self.window, record),
            self.finder.overlong_remedy(record == self.window.count),
        )

    cdef Window next_window(self, Py_ssize_t step):
        """The next window with records in it, or None. The scanner never changes it again."""
        while self.advance(step):
            self.vet()
            if self.window.count:
                self.open_at = self.window.starts[self.window.count]
                self.window.is_last = self.at_end and self.error is None
                return self.window
        return None

    cdef Py_ssize_t leap(self, Finder counter) except -1:
        """Count whole records in the chunk itself, from the open one on, with no copy."""
        cdef Leap job
        cdef Py_ssize_t start = self.consumed - (self.window.size - self.open_at)
        if start < self.no_leap_before or self.error is not None or self.at_end:
            return 0
        job.finder = <PyObject*>counter
        job.source = <const uint8_t*>self.view.buf + start
        job.length = min(self.view.len - start, self.rules.max_length)  # So none of them is overlong.
        self.no_leap_before = start + job.length
        run_on(self.chunk, count_in_place, &job)
        if job.records == 0 or start + job.length < self.consumed:
            return 0
        self.consumed = self.no_leap_before = start + job.length
        self.open_at = self.finder.scanned = self.window.size
        return job.records

    cdef Window window_before_leap(self):
        """The next window, kept short if a leap may follow, which needs only the start of a record."""
        cdef bint may_leap = self.consumed >= self.no_leap_before or self.consumed == self.view.len
        return self.next_window(self.short_step() if may_leap else self.rules.window_size)

    cdef Py_ssize_t count_some(self) except -1:
        """Pass over some of the records that are left and return their number, which is 0 at the end."""
        if self.window_before_leap() is None:
            return 0
        return self.window.count + self.leap(self.finder)


cdef inline bint starts_with_bom(Window window, Py_ssize_t length):
    return length >= 3 and memcmp(window.data, b"\xef\xbb\xbf", 3) == 0
