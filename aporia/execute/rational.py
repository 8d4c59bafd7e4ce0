"""Ratios of polynomials with rational coefficients, on which both the proofs and the repairs do their algebra."""

from fractions import Fraction
from typing import Any, NamedTuple, Self

from flint import fmpq

Polynomial = Any  # flint's `fmpq_mpoly`


class FormTooLarge(Exception):
    """The form would have too many atoms or terms."""


class Ratio(NamedTuple):
    top: Polynomial
    bottom: Polynomial

    @classmethod
    def number(cls, ring: Any, value: float | Fraction | fmpq) -> Self:
        exact = value if isinstance(value, fmpq) else fmpq(*value.as_integer_ratio())
        return cls(ring.constant(exact), ring.constant(1))

    @classmethod
    def reduced(cls, top: Polynomial, bottom: Polynomial, most_terms: int) -> Self:
        """In lowest terms, with 1 as the bottom's leading coefficient. So equal ratios are written alike."""
        if bottom.is_zero() or max(len(top), len(bottom)) > most_terms:
            raise FormTooLarge
        if bottom.is_one():
            return cls(top, bottom)
        common = top.gcd(bottom) * bottom.leading_coefficient()
        return cls(top / common, bottom / common)

    @property
    def key(self) -> str:
        return f"({self.top})/({self.bottom})"

    @property
    def constant(self) -> Any:
        """Its value as an `fmpq`, or None if it is not constant."""
        if not (self.top.is_constant() and self.bottom.is_constant()):
            return None
        return self.top.leading_coefficient() / self.bottom.leading_coefficient()


def as_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))
