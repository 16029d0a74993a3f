"""Runs a generator that yields requests, is sent an answer to each, and at last returns a result.

The solver and the nonlinear fits are written as such generators. They never read the rows themselves, so their caller
can answer the requests of many fits in one pass over a table.
"""

from collections.abc import Generator
from typing import Generic, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")
Result = TypeVar("Result")


class Driver(Generic[Request, Answer, Result]):
    """A generator that has been run up to its next request, or to its end.

    Attributes
    ----------
    is_done
        Whether the generator has returned.
    request
        What it waits for an answer to, until it is done.
    result
        What it returned, once it is done.

    Examples
    --------
    >>> def add_answers():
    ...     return (yield "ab") + (yield "cde")
    >>> driver = Driver(add_answers())
    >>> while not driver.is_done:
    ...     driver.send(len(driver.request))
    >>> driver.result
    5
    """

    request: Request
    result: Result

    def __init__(self, generator: Generator[Request, Answer | None, Result]) -> None:
        self._generator = generator
        self.is_done = False
        self.send(None)

    def send(self, answer: Answer | None) -> None:
        """Answer the present request, and run the generator up to its next one."""
        try:
            self.request = self._generator.send(answer)
        except StopIteration as stop:
            self.result = stop.value
            self.is_done = True
