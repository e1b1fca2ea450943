"""Keeps a failure from passing for the end of the input."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any


def repeating_failure(items: Iterator[Any], through: Callable[[Any], Iterator[Any]] = iter) -> Iterator[Any]:
    """`through(items)`, which raises again at every step once `items` has raised.

    A generator, or `chain` over one, ends after an error, and a caller that went on would lose the rest unawares.
    """
    failures: list[BaseException] = []

    def watched() -> Iterator[Any]:
        try:
            yield from items
        except GeneratorExit:
            raise
        except BaseException as error:
            failures.append(error)
            raise

    def raise_again() -> None:
        if failures:
            raise failures[0]

    return chain(through(watched()), iter(raise_again, None))
