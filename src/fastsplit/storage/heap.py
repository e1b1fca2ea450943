"""Keeps the allocator from working against a reader that makes and drops large buffers."""

from functools import cache


@cache
def keep_freed_memory() -> None:
    """glibc returns freed memory to the system, to fault it in again for the next piece, unless it is less than
    twice the largest block that it has seen freed. Showing it one large block saves a tenth of the time.
    """
    bytes(16 << 20)
