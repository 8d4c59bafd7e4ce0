"""Value numbering: values that are computed alike get one identity, in every run."""

from itertools import count

_COMMUTES = frozenset({"add", "mul"})


class Numbering:
    def __init__(self) -> None:
        self._counter = count()
        self._identities: dict[tuple[object, ...], int] = {}

    def __len__(self) -> int:
        return len(self._identities)

    def fresh(self) -> int:
        """For a value that is not known to be any other."""
        return next(self._counter)

    def of(self, recipe: tuple[object, ...]) -> int:
        return self._identities.setdefault(recipe, next(self._counter))

    def of_operation(self, name: str, operands: list[int]) -> int:
        return self.of((name, *(sorted(operands) if name in _COMMUTES else operands)))

    def forget(self) -> None:
        """Between runs. No identity is given twice, so what was remembered under one stays true."""
        self._identities.clear()
