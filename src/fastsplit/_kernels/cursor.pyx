"""The cursor, a reader's place in its records, and the iterators that a user's `for` loop calls."""

cimport cython
from cpython.long cimport PyLong_CheckExact
from cpython.ref cimport Py_XDECREF, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_Pack
from libc.stdint cimport int64_t
from posix.types cimport pid_t
from posix.unistd cimport getpid

from fastsplit._kernels.scanner cimport Scanner
from fastsplit._kernels.text cimport adopt, new_reference
from fastsplit._kernels.window cimport Window, after_separator, key_end, quick_field, record_position, value_start

from fastsplit.errors import ReaderStateError, started_before_fork


cdef extern from "Python.h":
    bint PyObject_GC_IsTracked(object)
    void PyObject_GC_Track(void*)
    Py_ssize_t Py_SIZE(PyObject*)
    void PyTuple_SET_ITEM(object, Py_ssize_t, PyObject*)
    PyObject* new_int "PyLong_FromLongLong"(long long) except NULL

    const int PyLong_SHIFT, PyLong_MASK
    ctypedef struct PyLongObject:
        unsigned int* ob_digit

cdef enum Move:
    TO_SCANNER
    TO_WINDOW
    TO_END


@cython.final
cdef class Cursor:
    """Steps through the windows of each scanner in turn. `scanners` is a generator, which owns the files.

    A failure is raised again by every later step, so that it can never pass for the end of the input.
    """

    cdef object scanners
    cdef Scanner scanner
    cdef readonly Window window  # The latest one, if the current scanner has given any.
    cdef readonly Py_ssize_t index  # Its first record that has not been delivered.
    cdef Py_ssize_t limit  # Its count, or 0 if every step must go through `move`.
    cdef readonly Py_ssize_t number  # How many scanners have been read to their end.
    cdef bint exhausted
    cdef int64_t counted
    cdef Py_ssize_t scale
    cdef Py_ssize_t skipped_before
    cdef bint busy
    cdef pid_t process
    cdef object error

    def __cinit__(self, scanners):
        self.scanners = scanners
        self.scale = 1

    @property
    def skipped(self):
        """How many overlong records have been passed over."""
        if self.scanner is None:
            return self.skipped_before
        gaps = self.window is not None and self.window.gaps or ()
        ahead = sum([start >= self.window.starts[self.index] for start, _ in gaps])  # A resumed read counts these.
        return self.skipped_before + self.scanner.skipped - ahead

    def start(self):
        """Open the first file, unless that has been done."""
        self.move(TO_SCANNER)

    def next_window(self, Py_ssize_t scale=1):
        """A window of the next records, which all count as delivered, or None. `scale` enlarges it."""
        self.scale = scale
        if self.index >= self.limit and not self.move(TO_WINDOW):
            return None
        self.window.drop(self.index)
        self.index = self.limit = self.window.count
        return self.window

    def count(self):
        """Pass over the remaining records and return their number."""
        self.move(TO_END)
        return self.counted

    def close(self, error=None):
        """Let go of the files. Later steps raise `error`, or else say that the reader is closed."""
        self.limit = 0
        self.error = ReaderStateError("the reader is closed", remedy="Create a new one") if error is None else error
        if not self.busy:
            self.release()

    cdef int release(self) except -1:
        self.skipped_before, self.scanner = self.skipped, None
        self.scanners.close()
        return 0

    cdef object decode(self, Py_ssize_t start, Py_ssize_t end):
        """A field of the next record, by Python's codec. Its error handler may let other threads run."""
        cdef Py_ssize_t limit = self.limit
        self.limit, self.busy = 0, True
        try:
            return self.window.decode(self.index, start, end)
        finally:
            self.busy = False
            if self.error is None:
                self.limit = limit
            else:
                self.release()

    cdef bint move(self, Move goal) except -1:
        """Go on to `goal`. False if the input ends first."""
        cdef bint arrived
        if self.busy:
            raise ReaderStateError("another thread is using this reader", remedy="Give each thread a split")
        if self.error is not None:
            raise self.error
        if self.process and self.process != getpid():
            raise started_before_fork()
        self.process = getpid()
        self.busy = True
        try:
            arrived = self.step(goal)
            if self.error is not None:  # Closed by another thread meanwhile.
                raise self.error
            return arrived
        except BaseException as error:
            self.limit, self.error = 0, error
            self.release()
            raise
        finally:
            self.busy = False

    cdef bint step(self, Move goal) except -1:
        cdef Window window
        cdef Py_ssize_t records
        if goal == TO_END:
            self.counted, self.limit = max(self.limit - self.index, 0), 0
        while not self.exhausted and self.error is None:
            if self.scanner is None:
                self.scanner = next(self.scanners, None)
                self.exhausted = self.scanner is None
                continue
            if goal == TO_SCANNER:
                return True
            if goal == TO_END:
                records = self.scanner.count_some()
                self.counted += records
                if records:
                    continue
            else:
                window = self.scanner.next_window(self.scale * self.scanner.rules.window_size)
                if window is not None:
                    self.window, self.index, self.limit = window, 0, window.count
                    return True
            self.skipped_before += self.scanner.skipped
            self.number += 1
            self.index = self.limit = 0
            self.scanner = self.window = None
        return False


cdef class Records:
    """An iterator over a cursor. Closing it closes the cursor's files.

    From reading the cursor's index to raising it, Python code may run only while the cursor is busy, or another
    thread could take the same record. Making a tuple can run some, through the garbage collector.
    """

    cdef Cursor cursor

    def __cinit__(self, Cursor cursor not None):
        self.cursor = cursor

    def __iter__(self):
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.cursor.close()


cdef inline PyObject* next_field(Records records, Window window, Py_ssize_t start, Py_ssize_t end) except NULL:
    cdef PyObject* value = quick_field(window, start, end)
    return value if value else new_reference(records.cursor.decode(start, end))


@cython.final
cdef class Values(Records):
    """Yields each record's value."""

    def __next__(self):
        if self.cursor.index >= self.cursor.limit and not self.cursor.move(TO_WINDOW):
            raise StopIteration
        cdef Window window = self.cursor.window
        cdef Py_ssize_t record = self.cursor.index
        cdef PyObject* value = next_field(self, window, value_start(window, record), window.ends[record])
        self.cursor.index += 1
        return adopt(value)


@cython.final
cdef class Pairs(Records):
    """Yields `(key, value)` for each record.

    As `enumerate` does, it refills a tuple that the loop has let go of. A loop variable holds one, so there are two.
    """

    cdef tuple even, odd

    def __cinit__(self, *_):
        self.even, self.odd = blank_pair(), blank_pair()

    def __next__(self):
        cdef Py_ssize_t record
        while True:
            if self.cursor.index >= self.cursor.limit and not self.cursor.move(TO_WINDOW):
                raise StopIteration
            record = self.cursor.index
            if (<PyObject*>self.odd if record & 1 else <PyObject*>self.even).ob_refcnt == 1:
                break
            if record & 1:
                self.odd = blank_pair()
            else:
                self.even = blank_pair()
        pair = self.odd if record & 1 else self.even
        cdef Window window = self.cursor.window
        cdef Py_ssize_t start = window.starts[record], end
        if window.separator is not None:
            end = key_end(window, record)
            refill(pair, 0, next_field(self, window, start, end))
            start = after_separator(window, record, end)
        elif window.key is not None:
            refill(pair, 1, next_field(self, window, start, window.ends[record]))
            self.cursor.index += 1
            refill(pair, 0, new_reference(window.key))  # Last, as the old key may have a finalizer.
            if not PyObject_GC_IsTracked(pair):
                PyObject_GC_Track(<void*>pair)
            return pair
        else:
            refill_position(pair, record_position(window, record))
        refill(pair, 1, next_field(self, window, start, window.ends[record]))
        self.cursor.index += 1
        return pair


cdef inline tuple blank_pair():
    return PyTuple_Pack(2, <PyObject*>None, <PyObject*>None)  # A literal would be a shared constant.


cdef inline int refill_position(tuple pair, int64_t position) except -1:
    """Make `position` the key. The old one is refilled too, if no one else has it and it is as wide."""
    cdef PyObject* key = PyTuple_GET_ITEM(pair, 0)
    cdef Py_ssize_t digits = 1 + (position >> PyLong_SHIFT > 0)
    cdef bint is_free = key.ob_refcnt == 1 and PyLong_CheckExact(<object>key)
    if is_free and 0 < position < (<int64_t>1) << 2 * PyLong_SHIFT and Py_SIZE(key) == digits:
        (<PyLongObject*>key).ob_digit[digits - 1] = position >> PyLong_SHIFT
        (<PyLongObject*>key).ob_digit[0] = position & PyLong_MASK
    else:
        refill(pair, 0, new_int(position))
    return 0


cdef inline void refill(tuple pair, Py_ssize_t slot, PyObject* new_item):
    cdef PyObject* old = PyTuple_GET_ITEM(pair, slot)
    PyTuple_SET_ITEM(pair, slot, new_item)
    Py_XDECREF(old)
