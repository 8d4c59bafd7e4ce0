"""How the search is written: as tasks that take turns.

A task is a generator. It yields the points that it wants run and is sent their observation ids, so a bisection
reads as a plain loop while the campaign gathers the requests of all tasks into one batch for each round.
"""

from collections.abc import Generator, Sequence
from typing import Protocol, TypeVar

from aporia.evidence.observations import Point

T = TypeVar("T")
Steps = Generator[list[Point], list[int], T]
# Returns what it gained, in evaluations' worth: one that was as useful as can be hoped counts 1.
Task = Steps[float]


class JumpTest(list[Point]):
    """Points to test for `check continuous` as well."""


class Family(Protocol):
    """One way of choosing where to look."""

    @property
    def name(self) -> str: ...

    def next_task(self, lanes: int) -> Task | None:
        """A task that opens with about `lanes` points at most, or None if there is nothing to do this round."""
        ...


def moved(point: Point, axis: int, value: float) -> Point:
    return (*point[:axis], value, *point[axis + 1 :])


def together(tasks: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Run tasks side by side, and return their results in order."""
    results: dict[int, T] = {}
    answers: dict[int, list[int] | None] = dict.fromkeys(range(len(tasks)))
    while True:
        requests = {}
        for index, answer in answers.items():
            try:
                requests[index] = next(tasks[index]) if answer is None else tasks[index].send(answer)
            except StopIteration as stop:
                results[index] = stop.value
        if not requests:
            return [results[index] for index in range(len(tasks))]
        points = [point for request in requests.values() for point in request]
        tests_jumps = any(isinstance(request, JumpTest) for request in requests.values())
        ids = iter((yield JumpTest(points) if tests_jumps else points))
        answers = {index: [next(ids) for _ in request] for index, request in requests.items()}
