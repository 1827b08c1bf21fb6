"""Distances from samples to neurons: exact on raw words, or in floating point."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatelearn.golden.formats import round_shift
from gatelearn.golden.som.spec import SomSpec

EXACT_FLOAT_BITS = 53
_BLOCK_VALUES = 1 << 18
_PRODUCTS = ("inner-product", "cosine")


def blocks(count: int, values_each: int) -> Iterator[slice]:
    """Slices of `count` things, each small enough to stay in the processor's cache."""
    size = max(1, _BLOCK_VALUES // values_each)
    return (slice(start, start + size) for start in range(0, count, size))


def terms(metric: str, samples: NDArray[Any], codebook: NDArray[Any]) -> NDArray[Any]:
    """Each input's share of each distance, as (sample, neuron, input)."""
    if metric in _PRODUCTS:
        return samples[:, None] * codebook
    differences = samples[:, None] - codebook
    return (np.square if metric == "euclidean" else np.abs)(differences, out=differences)


def real_distances(
    metric: str, codebook: NDArray[Any], samples: NDArray[Any], gain: float = 1.0
) -> Iterator[NDArray[np.float64]]:
    """Blocks of (sample, neuron) sums of terms, in float64, with samples scaled by `gain`."""
    codebook = codebook.astype(float)
    norms = np.vecdot(codebook, codebook)
    values_each = codebook.size if metric == "manhattan" else sum(codebook.shape)
    for block in blocks(len(samples), values_each):
        x = np.multiply(samples[block], gain, dtype=float)
        if metric == "manhattan":
            yield terms(metric, x, codebook).sum(axis=2)
        elif metric in _PRODUCTS:
            yield x @ codebook.T
        else:
            yield np.maximum(np.vecdot(x, x)[:, None] + norms - 2 * x @ codebook.T, 0)


def exact_distances(
    spec: SomSpec, codebook: NDArray[Any], samples: NDArray[Any]
) -> Iterator[NDArray[Any]]:
    """Blocks of (sample, neuron) distances in `spec.total`, from raw weights and input words."""
    shift = 0 if spec.metric == "inner-product" else spec.input_shift
    # Matrix products in float64 are exact while every partial sum is a small enough integer.
    by_products = not spec.term_shift and spec.total.bits + 2 <= EXACT_FLOAT_BITS
    if by_products and spec.metric != "manhattan":
        yield from real_distances(spec.metric, codebook, samples, 1 << shift)
        return
    kind = np.int32 if max(spec.total.bits, spec.exact_term.bits + 1) < 32 else np.int64
    short = spec.exact_term.bits + 1 < 16 and not spec.term_shift
    codebook = codebook.astype(np.int16 if short else kind)
    for block in blocks(len(samples), codebook.size):
        each = terms(spec.metric, samples[block].astype(codebook.dtype) << shift, codebook)
        yield (round_shift(each, spec.term_shift) if spec.term_shift else each).sum(2, dtype=kind)


def best(spec: SomSpec, distances: Iterator[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each sample's winner and its distance. A tie goes to the lowest index."""
    winners, values = [], []
    for block in distances:
        winners.append(block.argmax(axis=1) if spec.largest_wins else block.argmin(axis=1))
        values.append(block[np.arange(len(block)), winners[-1]])
    return np.concatenate(winners), np.concatenate(values)
