"""Makes the planners' splits. Where there are many, `FileSplit`'s own constructor is most of the cost of a plan."""

from cpython.object cimport PyTypeObject
from libc.stdint cimport int64_t

from fastsplit.splits import FileSplit, host_names


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t items)
    int set_field "PyObject_GenericSetAttr"(object target, str name, object value) except -1
    void PyObject_GC_UnTrack(void* target)


def planned_split(path, int64_t start, int64_t end, hosts, version, first=None, stop=None):
    """A `FileSplit` from `start` to `end`. The numbers are not checked."""
    split = PyType_GenericAlloc(<PyTypeObject*>FileSplit, 0)
    set_field(split, "path", path)
    set_field(split, "start", start)
    set_field(split, "length", end - start)
    set_field(split, "hosts", hosts if type(hosts) is tuple else host_names(hosts))
    set_field(split, "version", version)
    set_field(split, "first", first)
    set_field(split, "stop", stop)
    PyObject_GC_UnTrack(<void*>split)  # Texts and numbers form no cycle, so the collector need not visit it.
    return split
