"""Is the golden model within one unit in the last place of the mathematics?"""

import dataclasses
import zlib

import mpmath
import numpy as np
import pytest
from function_cases import (
    FOUR_PROBLEMS,
    MPMATH,
    PRESETS,
    SEVEN,
    SHAPES,
    every_word,
    float64_error,
    mpmath_error,
    random_spec,
)

from gatelearn.golden.errors import CheckFailed, InputError
from gatelearn.golden.functions.elementary import BUILT_IN
from gatelearn.golden.functions.methods import Direct
from gatelearn.golden.functions.proof import edge_words, prove, spread_words
from gatelearn.golden.functions.spec import FunctionSpec
from gatelearn.golden.functions.unit import candidates, design_unit


def unit_of(function, given, result, **fields):
    return design_unit(FunctionSpec(function=function, input=given, output=result, **fields))


def result_at(unit, x):
    return float(unit.spec.output.real(unit(unit.spec.input.quantise(x))))


@pytest.mark.parametrize("function", BUILT_IN)
def test_the_portable_reference_matches_mpmath(function):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 600) * 2.0 ** random.integers(-40, 4, 600)
    x = np.concatenate([x, 1 + x / 16])
    x = np.abs(x) if BUILT_IN[function].positive else x
    with mpmath.workprec(120):
        for point, value in zip(x.tolist(), BUILT_IN[function].evaluate(x).tolist(), strict=True):
            true = MPMATH[function](mpmath.mpf(point))
            assert abs(value - true) <= abs(true) * 2.0**-47


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spec", [*(PRESETS[name] for name in SEVEN), *FOUR_PROBLEMS.values()])
def test_faithful_and_monotonic_on_every_input(spec, shape):
    unit, words = design_unit(spec.replace(shape=shape)), every_word(spec)
    error, proof = float64_error(unit, words), prove(unit)
    assert error < 1
    assert error <= unit.error_budget + 1e-6
    assert proof.exhaustive
    assert proof.worst_error == pytest.approx(error, abs=1e-6)
    assert proof.monotonic
    assert (BUILT_IN[spec.function].slope * np.diff(unit(words)) >= 0).all()


def check_random_formats(function, shape, seeds):
    for seed in seeds:
        spec = random_spec(function, shape, seed)
        units = list(candidates(spec))
        assert units, spec
        for unit in units:
            edges = np.random.default_rng(seed).permutation(edge_words(unit, 1))
            words = np.concatenate([edges, spread_words(unit, 20_000, seed)])
            assert float64_error(unit, words) <= unit.error_budget + 1e-4 < 1, spec
            assert mpmath_error(unit, np.concatenate([words[:60], words[-60:]])) < 1, spec


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("function", BUILT_IN)
def test_every_candidate_is_faithful_in_random_formats(function, shape):
    check_random_formats(function, shape, range(24))


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("function", BUILT_IN)
def test_many_more_random_formats(function, shape):
    check_random_formats(function, shape, range(24, 324))


@pytest.mark.parametrize("function", SEVEN)
@pytest.mark.parametrize(
    ("given", "result"),
    [("Q6.26", "UQ0.32"), ("UQ32.0", "Q2.30"), ("UQ0.32", "UQ32.0"), ("Q8.0", "Q-16.48")],
)
def test_extreme_formats_are_met(function, given, result):
    unit = unit_of(function, given, result)
    assert float64_error(unit, spread_words(unit, 50_000)) <= unit.error_budget + 1e-4 < 1


def test_a_reciprocal_that_always_saturates_keeps_its_sign():
    unit = unit_of("reciprocal", "Q-8.24", "Q2.14")
    assert unit([-1000, -1, 0, 1]).tolist() == [-32768, -32768, 32767, 32767]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("number_format", ["Q5.3", "Q6.10", "Q8.24"])
def test_exact_and_special_results(number_format, shape):
    def at(function, *points):
        unit = unit_of(function, number_format, number_format, shape=shape)
        return [result_at(unit, x) for x in points]

    output = FunctionSpec(output=number_format).output
    least, greatest = output.min * output.lsb, output.max * output.lsb
    assert at("exp", 0, 10) == [1, greatest]
    assert at("log", 1, 0, -3) == [0, least, least]
    assert at("sqrt", 4, 2.25, 0, -3) == [2, 1.5, 0, 0]
    assert at("rsqrt", 4, 0.25, 0, -3) == [0.5, 2, greatest, greatest]
    assert at("reciprocal", 4, -0.5, 0) == [0.25, -2, greatest]
    assert at("sigmoid", 0) == [0.5]
    assert at("tanh", 0) == [0]


@pytest.mark.parametrize("frac_bits", [7, 11, 15, 17])
def test_the_gaussian_peaks_at_exactly_one(frac_bits):
    unit = unit_of("gaussian", "UQ3.13", f"UQ1.{frac_bits}")
    results = unit(every_word(unit.spec))
    assert results[0] == results.max() == 1 << frac_bits
    assert unit.multipliers <= 1


def test_arguments_outside_the_domain_count_as_its_ends():
    unit = unit_of("log", "Q4.12", "Q4.12", domain=(0.7, 2.3))
    inside = [2868, 9420]
    assert unit([-32768, 2867, 9421, 32767]).tolist() == np.repeat(unit(inside), 2).tolist()
    assert float64_error(unit, np.array(inside), np.log) < 1


def test_the_compact_square_root_is_correctly_rounded():
    unit = unit_of("sqrt", "UQ2.30", "UQ1.31", shape="compact")
    words = np.concatenate([spread_words(unit, 2000), np.arange(1, 65536, 97) ** 2])
    for word, root in zip(words.tolist(), unit(words).tolist(), strict=True):
        assert root * (root - 1) <= word << 32 <= root * (root + 1)


def test_the_model_takes_any_array_of_words():
    unit = design_unit(PRESETS["tanh"].replace(output="Q1.13"))
    words = np.random.default_rng(0).integers(-32768, 32768, (300, 400))
    computed = unit(words[:2].astype(np.int16))
    assert np.array_equal(unit(words)[:2], computed)  # The large call looks its results up.
    assert unit(0).shape == ()
    assert unit([]).shape == (0,)
    with pytest.raises(InputError, match="raw integer words"):
        unit([0.5])


@pytest.mark.parametrize("given", ["Q4.8", "Q4.20"])
def test_one_word_at_a_time_gives_the_same(given):
    unit = design_unit(PRESETS["log"].replace(input=given))
    words = [unit.spec.input.min, -1, 0, 1, 77, unit.spec.input.max]
    assert unit(words).tolist() == [unit.result(word) for word in words]


@pytest.mark.parametrize(("given", "exhaustive"), [("Q2.22", True), ("Q2.23", False)])
def test_the_proof_is_exhaustive_up_to_24_bits(given, exhaustive):
    proof = prove(unit_of("tanh", given, "Q1.19"))
    assert proof.exhaustive == exhaustive
    assert (proof.checked == 1 << 24) == exhaustive
    assert proof.worst_error <= proof.bound < 1


@pytest.mark.parametrize("given", ["UQ0.16", "UQ0.32"])
def test_the_proof_catches_one_wrong_coefficient(given):
    unit = unit_of("exp", given, "UQ2.16")
    kernel = unit.method.kernel
    coefficients = kernel.coefficients.copy()
    coefficients[0, 5] += 1 << kernel.guard_bits
    broken = Direct(dataclasses.replace(kernel, coefficients=coefficients))
    with pytest.raises(CheckFailed, match="exp unit is off by 1"):
        prove(dataclasses.replace(unit, method=broken))


def test_tables_are_the_same_on_every_machine():
    """Stored models depend on these bits. Change the number only along with the generator."""
    fingerprint = 0
    for function in BUILT_IN:
        for number_format in ("Q4.12", "Q4.28"):
            table = unit_of(function, number_format, number_format).method.kernel.coefficients
            fingerprint = zlib.crc32(table.astype("<i8").tobytes(), fingerprint)
    assert fingerprint == 463774122


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"input": "Q3.4"}, "input must have 8 to 32 bits"),
        ({"output": "UQ1.32"}, "output must have 8 to 32 bits"),
        ({"output": "Q-40.56"}, "48 fractional bits"),
        ({"domain": (1, 1)}, "from low to high"),
        ({"domain": (9, 1e308)}, "holds no value of Q4.12"),
        ({"domain": "0,nan"}, "domain must be"),
        ({"shape": "tiny"}, "pipelined, compact"),
        ({"function": "sigmod"}, "did you mean 'sigmoid'"),
        ({"function": 3}, "function must be text"),
    ],
)
def test_bad_specs_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        FunctionSpec(**fields)
