"""Trims a split's chunks to the record boundaries that its two aligners find."""

cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Edge:
    """Holds the chunks that an aligner has been fed, until it is known on which side of its boundary they lie."""

    cdef object aligner
    cdef list held
    cdef int64_t released, settled
    cdef bint found

    def __cinit__(self, aligner):
        self.aligner, self.held = aligner, []

    cdef int feed(self, tuple chunk) except -1:
        """None is the end of the input."""
        if chunk is None:
            self.aligner.finish()
        else:
            self.held.append(chunk)
            self.aligner.feed(chunk[1])
        self.settled, self.found = self.aligner.settled, self.aligner.found
        return 0

    cdef tuple release(self):
        """The next bytes that are known to lie before the boundary, or None."""
        if self.released >= self.settled:
            return None
        position, data = chunk = self.held.pop(0)
        cdef Py_ssize_t length = min(self.settled - self.released, len(data))
        self.released += length
        if length == len(data):
            return chunk
        view = memoryview(data)
        self.held.insert(0, (position + length, view[length:]))
        return position, view[:length]


@cython.final
cdef class Between:
    """The bytes from the boundary that `opening` finds to the one that `closing` does.

    `chunks` gives those in the split's range, then None, then those after it, which is where `closing` begins.
    With no aligner for it, an end of the range is its own boundary.
    """

    cdef object chunks
    cdef Edge opening, closing
    cdef int64_t length  # Of the range, once it `has_ended`.
    cdef bint has_ended

    def __cinit__(self, chunks, opening, closing):
        self.chunks = chunks
        self.opening = None if opening is None else Edge(opening)
        self.closing = None if closing is None else Edge(closing)

    def __iter__(self):
        return self

    def __next__(self):
        cdef Edge opening = self.opening
        while opening is not None and not opening.found:
            opening.feed(self.next_before_closing())
            while opening.release() is not None:
                pass
            # A split inside a long record is empty. Knowing that early keeps the time for all its splits linear.
            if self.has_ended and opening.settled > self.length + opening.aligner.reach:
                opening = self.opening = self.closing = None
        chunk = opening.held.pop(0) if opening is not None and opening.held else self.next_before_closing()
        if chunk is None:
            raise StopIteration
        return chunk

    cdef tuple next_before_closing(self):
        if not self.has_ended:
            chunk = next(self.chunks, None)
            if chunk is not None:
                self.length += len(chunk[1])
                return chunk
            self.has_ended = True
        while self.closing is not None:
            chunk = self.closing.release()
            if chunk is not None or self.closing.found:
                return chunk
            self.closing.feed(next(self.chunks, None))
        return None
