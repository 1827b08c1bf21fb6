"""The scalar unit's numbers and arithmetic, bit for bit. `hdl.autoencoder.scalar` is the twin.

Every shift to the right floors. Each operation also returns the cycles that its shifts take.
"""

import math
from typing import NamedTuple, Self

from gatelearn.golden.autoencoder.spec import NetworkSpec

EXPONENT_BITS = 8
LEAST_EXPONENT, MOST_EXPONENT = -128, 127
EXPONENT_PLACE = 24


class Scalar(NamedTuple):
    """`mantissa * 2**exponent`. With an exponent of 0 it is a plain integer."""

    mantissa: int
    exponent: int = 0

    @classmethod
    def of(cls, value: float, bits: int) -> Self:
        """The nearest normalised scalar with a mantissa of `bits` bits."""
        fraction, exponent = math.frexp(value)
        return cls(*normalise(round(fraction * (1 << bits - 1)), exponent - bits + 1, bits)[0])

    @classmethod
    def from_word(cls, word: int) -> Self:
        return cls(_signed(word, EXPONENT_PLACE), _signed(word >> EXPONENT_PLACE, EXPONENT_BITS))

    @property
    def word(self) -> int:
        """As the host sees it: the exponent in the top byte, both parts in two's complement."""
        return (self.exponent & 0xFF) << EXPONENT_PLACE | self.mantissa & 0xFFFFFF

    @property
    def value(self) -> float:
        return math.ldexp(self.mantissa, self.exponent)


Timed = tuple[Scalar, int]


def _signed(word: int, bits: int) -> int:
    half = 1 << bits - 1
    return (word + half) % (2 * half) - half


def normalise(mantissa: int, exponent: int, bits: int) -> Timed:
    """Shifts until the mantissa just fills `bits` bits. What is too small becomes zero."""
    if mantissa == 0:
        return Scalar(0, LEAST_EXPONENT), 0
    spare = bits - 1 - (~mantissa if mantissa < 0 else mantissa).bit_length()
    mantissa = mantissa << spare if spare >= 0 else mantissa >> -spare
    if exponent - spare < LEAST_EXPONENT:
        return Scalar(0, LEAST_EXPONENT), abs(spare)
    return Scalar(mantissa, min(exponent - spare, MOST_EXPONENT)), abs(spare)


def add(a: Scalar, b: Scalar, sign: int) -> Timed:
    """`a + sign * b` at the greater of the two exponents, not normalised."""
    gap = a.exponent - b.exponent
    if gap >= 0:
        return Scalar(a.mantissa + sign * (b.mantissa >> gap), a.exponent), gap
    return Scalar((a.mantissa >> -gap) + sign * b.mantissa, b.exponent), -gap


def multiply(a: Scalar, b: Scalar, bits: int) -> Timed:
    """The top half of the product, not normalised. Both factors should be normalised."""
    product = Scalar(a.mantissa * b.mantissa >> bits - 1, a.exponent + b.exponent + bits - 1)
    return product, 2 * bits - 1


def reciprocal(a: Scalar, spec: NetworkSpec) -> Timed:
    """Of a positive, normalised scalar."""
    unit, top = spec.reciprocal, spec.scalar_bits - 1
    given = spec.reciprocal.spec.input
    word = unit.result(given.to_bits(a.mantissa >> top - given.bits))
    return Scalar(word, -a.exponent - top - spec.reciprocal.spec.output.frac_bits), unit.latency


def log_mantissa(a: Scalar, spec: NetworkSpec) -> Timed:
    """The natural logarithm of a positive, normalised mantissa, read as 1/2 to 1."""
    unit = spec.log
    word = unit.result(spec.log.spec.input.to_bits(a.mantissa))
    return Scalar(word, -spec.log.spec.output.frac_bits), unit.latency
