"""A whole function unit, its bit-exact model, and the generator that picks its design."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gatelearn.golden.errors import InputError
from gatelearn.golden.formats import Words
from gatelearn.golden.functions import reductions
from gatelearn.golden.functions.chebyshev import Curve
from gatelearn.golden.functions.elementary import BUILT_IN
from gatelearn.golden.functions.engine import MOST_DEGREE, MOST_SEGMENTS
from gatelearn.golden.functions.fit import CLAMPING
from gatelearn.golden.functions.kernel import CHUNK
from gatelearn.golden.functions.methods import Method
from gatelearn.golden.functions.naming import find_function
from gatelearn.golden.functions.proof import prove
from gatelearn.golden.functions.spec import MOST_BITS, FunctionSpec

_LOOK_UP_WORDS = 1 << 18
_FEW_WORDS = 1 << 12
_FEW_OCTAVES = 6


@dataclass(frozen=True, eq=False)
class Unit:
    """Clamps a word to `low`..`high`, applies `method`, and saturates to the output format.

    With a `mirror` of (pivot, sign), the method sees the magnitude, and a negative word's result
    is `pivot + sign * result`.
    """

    spec: FunctionSpec
    low: int
    high: int
    mirror: tuple[int, int] | None
    method: Method

    def __call__(self, words: ArrayLike) -> Words:
        """The circuit's results for raw input words, in an array of the same shape."""
        given = np.asarray(words)
        if given.size and given.dtype.kind not in "iu":
            raise InputError("a unit takes raw integer words; use spec.input.quantise(values)")
        flat = given.astype(np.int64, copy=False).ravel()
        if flat.size > self.high - self.low < _LOOK_UP_WORDS or "_every_result" in vars(self):
            return self._every_result.take(flat - self.low, mode="clip").reshape(given.shape)
        return self._compute(flat).reshape(given.shape)

    def result(self, word: int) -> int:
        """The same for one word. It pays a caller that comes back for many."""
        if self.high - self.low < _LOOK_UP_WORDS:
            return self._every_result.item(min(max(word, self.low), self.high) - self.low)
        return int(self(word))

    @functools.cached_property
    def _every_result(self) -> Words:
        return self._compute(np.arange(self.low, self.high + 1))

    def _compute(self, words: Words) -> Words:
        results = np.empty_like(words)
        for start in range(0, len(words), CHUNK):
            clamped = words[start : start + CHUNK].clip(self.low, self.high)
            values = self.method(np.abs(clamped) if self.mirror else clamped)
            if self.mirror and self.reflects:
                values = np.where(clamped < 0, self.mirror[0] - values, values)
            results[start : start + CHUNK] = self.spec.output.saturate(values)
        return results

    @property
    def reflects(self) -> bool:
        """Whether a negative word's result differs from its magnitude's."""
        return self.mirror is not None and self.mirror[1] < 0

    @property
    def results(self) -> tuple[int, int]:
        """Bounds on a result before it is saturated."""
        least, greatest = self.method.results
        if self.mirror and self.reflects:
            return min(least, self.mirror[0] - greatest), max(greatest, self.mirror[0] - least)
        return least, greatest

    @property
    def saturates(self) -> bool:
        least, greatest = self.results
        return least < self.spec.output.min or greatest > self.spec.output.max

    @property
    def latency(self) -> int:
        """Cycles from an argument to its result. The first one registers the argument."""
        return 1 + (self.mirror is not None) + self.method.latency + self.reflects + self.saturates

    @property
    def interval(self) -> int:
        """The least cycles between two arguments."""
        return self.latency if self.spec.shape == "compact" else 1

    @property
    def stream_period(self) -> int:
        """Cycles between the words that the stream core takes, if nothing stalls."""
        return self.interval + (self.spec.shape == "compact")

    @property
    def multipliers(self) -> int:
        """18 x 18 blocks."""
        return self.method.kernel.multipliers if self.method.kernel else 0

    @property
    def error_budget(self) -> float:
        """The error that the design allows for, in units of the last place."""
        return self.method.error + CLAMPING * ((self.low, self.high) != self.spec.words)

    @property
    def price(self) -> float:
        """The estimated cost in LUT cells, with multipliers and block RAMs priced in."""
        given, result = self.spec.input, self.spec.output
        clamps = (self.low, self.high) != (given.min, given.max)
        price = given.bits * (clamps + 2 * (self.mirror is not None))
        return price + self.method.price + result.bits * (2 * self.reflects + self.saturates)


@functools.lru_cache(maxsize=256)
def design_unit(spec: FunctionSpec) -> Unit:
    """The cheapest unit whose error budget is under 1.

    A user's function is proved here and now. A built-in one is proved when it becomes a circuit.
    """
    units = list(candidates(spec))
    if not units:
        raise InputError(
            f"{spec.function} is not smooth enough to reach {spec.output} from {spec.input} with "
            f"{MOST_SEGMENTS} polynomials of degree {MOST_DEGREE}; narrow the domain or the formats"
        )
    unit = min(units, key=lambda unit: unit.price)
    if spec.function not in BUILT_IN:
        prove(unit)
    return unit


def candidates(spec: FunctionSpec) -> Iterator[Unit]:
    """A unit for each range reduction that can meet the spec."""
    function = find_function(spec.function)
    low, high = (max(word, 0) for word in spec.words) if function.positive else spec.words
    slope = function.slope if function.monotonic or low >= 0 else 0
    limits = [spec.output.min, spec.output.max]
    curve = Curve(spec.exact, low, high, *limits, slope=slope, smooth=spec.function in BUILT_IN)
    for part, method in _methods(spec, curve):
        if method is not None:
            yield Unit(spec, part.low, part.high, None, method)

    if function.mirror is None or low >= 0:
        return
    pivot, sign = function.mirror[0] << spec.output.frac_bits, function.mirror[1]
    if pivot > 1 << MOST_BITS:  # Small results would be differences of needlessly wide words.
        return
    limits += [pivot + sign * limit for limit in limits]
    magnitudes = max(-high, 0), max(-low, high)
    half = Curve(spec.exact, *magnitudes, min(limits), max(limits), function.slope)
    for part, method in _methods(spec, half, mirrored=True):
        if method is not None:
            ends = max(low, -part.high), min(high, part.high)
            yield Unit(spec, *ends, (pivot, sign), method)


def _methods(
    spec: FunctionSpec, curve: Curve, mirrored: bool = False
) -> Iterator[tuple[Curve, Method | None]]:
    """Each method worth trying, with the part of the curve that it takes."""
    function, compact = find_function(spec.function), spec.shape == "compact"
    part = reductions.trim(curve)
    if mirrored:  # One clamp serves both signs, and must not turn a negative word into zero.
        part = dataclasses.replace(part, low=curve.low, high=max(part.high, 1))
    if spec.function == "sqrt" and compact:
        part = dataclasses.replace(part, low=curve.low)
        yield part, reductions.square_root(part, spec)
        return
    # A power or a logarithm needs no normalising on few words, or on a few octaves.
    singular, span = function.positive or function.power is not None, part.high - part.low
    from_zero = max(part.low, -part.high, 0)
    if not singular or span < max(_FEW_WORDS, from_zero << _FEW_OCTAVES):
        yield part, reductions.direct(part, compact)
    if function.power is not None and curve.low >= 0:
        yield curve, reductions.power(curve, function.power, compact)
    if spec.function == "log":
        yield curve, reductions.logarithm(curve, spec, compact)
    if spec.function == "exp":
        part = reductions.trim(curve, fineness=4)
        yield part, reductions.exponential(part, spec, compact)
