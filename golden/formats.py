"""Fixed-point number formats, and the rounding and saturation rule that every design shares.

The rule: round to the nearest word with halves going up, then saturate. `hdl.arithmetic` is its
twin in logic. The functions here take Python integers and integer arrays alike.
"""

import re
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gatelearn.golden.errors import InputError

Words = NDArray[np.int64]
Floats = NDArray[np.float64]
Raw = TypeVar("Raw", int, Words)


@dataclass(frozen=True)
class Format:
    """`Q4.12` is signed, with 16 bits counting the sign. `UQ0.16` is unsigned.

    `int_bits` may be negative for small values: `Q-1.19` has 18 bits and spans +-1/4.
    """

    signed: bool
    int_bits: int
    frac_bits: int

    def __post_init__(self) -> None:
        if self.bits < 1:
            raise InputError(f"the format {self} has no bits")

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(U?)Q(-?\d{1,3})\.(\d{1,3})", text.strip().upper())
        if match is None:
            raise InputError(f"{text!r} is not a number format such as Q4.12 or UQ0.16")
        return cls(not match[1], int(match[2]), int(match[3]))

    def __str__(self) -> str:
        return f"{'Q' if self.signed else 'UQ'}{self.int_bits}.{self.frac_bits}"

    @property
    def bits(self) -> int:
        return self.int_bits + self.frac_bits

    @property
    def min(self) -> int:
        """The least raw word."""
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def max(self) -> int:
        """The greatest raw word."""
        return (1 << self.bits - self.signed) - 1

    @property
    def lsb(self) -> float:
        return 2.0**-self.frac_bits

    def quantise(self, values: ArrayLike) -> Words:
        """The nearest raw words to real values, saturated. For formats of up to 53 bits."""
        scaled = np.floor(np.asarray(values, dtype=np.float64) / self.lsb + 0.5)
        return np.clip(scaled, self.min, self.max).astype(np.int64)

    def real(self, words: ArrayLike) -> Floats:
        return np.asarray(words, dtype=np.float64) * self.lsb

    def saturate(self, words: Raw) -> Raw:
        if isinstance(words, int):
            return min(max(words, self.min), self.max)
        return np.minimum(np.maximum(words, self.min), self.max)  # Quicker to start than `clip`.

    def narrow(self, words: Raw, frac_bits: int) -> Raw:
        """Words with `frac_bits` fractional bits, rounded and saturated to this format."""
        return self.saturate(round_shift(words, frac_bits - self.frac_bits))

    def to_bits(self, words: Raw) -> Raw:
        """Two's complement bit patterns, as they travel on a bus."""
        return words & (1 << self.bits) - 1

    def from_bits(self, patterns: Raw) -> Raw:
        """The words in the low bits of `patterns`."""
        return self.to_bits(patterns - self.min) + self.min


def round_shift(words: Raw, shift: int) -> Raw:
    """`words / 2**shift` to the nearest integer, halves going up. A negative shift is exact."""
    if shift <= 0:
        return words << -shift
    return (words + (1 << shift - 1)) >> shift


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_log2(n: int) -> int:
    """The bits that count `n` things; also the depth of a binary tree with `n` leaves."""
    return (n - 1).bit_length()


def spanning(least: int, greatest: int, frac_bits: int) -> Format:
    """The narrowest format that holds every raw word from `least` to `greatest`."""
    signed = least < 0
    bits = max(max(greatest, 0).bit_length(), (~least).bit_length() if signed else 0) + signed
    return Format(signed, max(bits, 1) - frac_bits, frac_bits)


def storage_type(number_format: Format) -> np.dtype[Any]:
    """The smallest NumPy integer type that holds a format's words."""
    return np.min_scalar_type(number_format.min if number_format.signed else number_format.max)
