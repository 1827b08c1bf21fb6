"""The vector unit's arithmetic, bit for bit. `hdl.autoencoder.vector` is the twin.

The unit works on one tile of a vector at a time, as wide integers that count in `2**unit`. In
memory a tile is block floating point: a 16-bit exponent, then a 16-bit mantissa for each value.
"""

import numpy as np

from gatelearn.golden.autoencoder.scalar import Scalar
from gatelearn.golden.autoencoder.spec import NetworkSpec
from gatelearn.golden.formats import Format, Words, round_shift

MANTISSA = Format(True, 16, 0)
MOST_SHIFT = 63


def wide_format(spec: NetworkSpec) -> Format:
    return Format(True, spec.sum_bits, 0)


def headroom(spec: NetworkSpec) -> int:
    """The most that a product is shifted left. Any more would saturate the tile's largest value."""
    return spec.sum_bits - spec.word_bits - 12


def dot_shift(spec: NetworkSpec) -> int:
    """The low bits of a tile's inner product that do not fit a scalar's mantissa."""
    return 2 * MANTISSA.bits - 1 + spec.tile.bit_length() - spec.scalar_bits


def to_block(values: Words, unit: int) -> tuple[int, Words]:
    """The exponent and the mantissas that store a tile."""
    shift = max(int(values.max()), ~int(values.min())).bit_length() - (MANTISSA.bits - 1)
    return unit + shift, np.minimum(round_shift(values, shift), MANTISSA.max)


def scaled(spec: NetworkSpec, factor: Scalar, exponent: int, mantissas: Words) -> Words:
    """`factor * mantissas * 2**exponent`, rounded. `factor` is normalised."""
    dropped, room = spec.scalar_bits - spec.word_bits, headroom(spec)
    right = min(max(room - factor.exponent - dropped - exponent, 0), MOST_SHIFT)
    return ((mantissas * (factor.mantissa >> dropped << room + 1) >> right) + 1) >> 1


def dot(spec: NetworkSpec, a: tuple[int, Words], b: tuple[int, Words]) -> Scalar:
    """The inner product of two blocks, not normalised."""
    shift = dot_shift(spec)
    return Scalar(int(a[1] @ b[1]) >> shift, a[0] + b[0] + shift)


def to_weights(spec: NetworkSpec, values: Words) -> Words:
    """The top of each value, for the multipliers."""
    return spec.weight.saturate(round_shift(values, spec.sum_bits - spec.word_bits))
