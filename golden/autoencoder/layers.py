"""A spec as layers, and as the stages that train them.

A stage is a plain chain of layers: one auto-encoder on top of the encoders before it, the softmax
on top of them all, or the whole stack. Each neuron of a stage has a place in the neuron unit, in
the order in which its value is worked out: forward through the layers, then back.
"""

import enum
import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gatelearn.golden.autoencoder.spec import NetworkSpec

Parameters = dict[str, NDArray[Any]]
"""Each matrix, as (outputs, inputs), and then each bias. `b1` goes with centred inputs."""


class Role(enum.Enum):
    HIDDEN = enum.auto()
    DECODER = enum.auto()
    SOFTMAX = enum.auto()
    BACK = enum.auto()  # A hidden layer's deltas.


class Segment(NamedTuple):
    """`size` places from `place`, of which `units` are not padding.

    `partner` is where the activations that go with them start: a decoder's targets, or those of
    a hidden layer on the way back. Without one, a decoder's targets are the sample.
    """

    role: Role
    place: int
    size: int
    units: int
    partner: int | None = None

    @property
    def end(self) -> int:
        return self.place + self.size


@dataclass(frozen=True, kw_only=True)
class Layer:
    """In the lanes a matrix is `folds` times `length` rows, from `row`.

    A lane holds the weights into one unit; in a decoder, the weights out of one.
    """

    weights: str
    biases: str
    inputs: int
    source: int | None
    """The place of its inputs; without one they are the sample's."""
    results: Segment
    row: int
    folds: int
    length: int
    scale: float
    """Of its matrix's gradient."""

    @property
    def role(self) -> Role:
        return self.results.role

    @property
    def outputs(self) -> int:
        return self.results.units

    @property
    def rows(self) -> int:
        return self.folds * self.length

    @property
    def diagonal(self) -> dict[str, float]:
        """L-BFGS's first guess at the inverse Hessian, which also scales momentum steps."""
        return {self.weights: self.scale, self.biases: 1 / 16}


@dataclass(frozen=True)
class Stage:
    """The first `frozen` layers do not learn."""

    layers: tuple[Layer, ...]
    frozen: int

    @property
    def trained(self) -> tuple[Layer, ...]:
        return self.layers[self.frozen :]

    @property
    def rebuilds(self) -> bool:
        """Whether it is an auto-encoder, and so has a sparsity penalty."""
        return self.layers[-1].role == Role.DECODER

    @functools.cached_property
    def deltas(self) -> dict[Layer, Segment]:
        """Of each trained layer, from the last down. The last one's replace its results."""
        found = {self.layers[-1]: self.layers[-1].results}
        for layer in reversed(self.trained[:-1]):
            place, forward = max(segment.end for segment in found.values()), layer.results
            found[layer] = forward._replace(role=Role.BACK, place=place, partner=forward.place)
        return found

    @property
    def segments(self) -> list[Segment]:
        return [layer.results for layer in self.layers[:-1]] + list(self.deltas.values())


@functools.lru_cache(maxsize=32)
def stages_of(spec: NetworkSpec) -> tuple[Stage, ...]:
    """In the order of training. The last one is the network that inference runs.

    A decoder takes the rows and the places of the layer that will follow its encoder.
    """
    chain: list[Layer] = []

    def extend(role: Role, units: int) -> Layer:
        below, number, size = chain[-1] if chain else None, len(chain) + 1, spec.padded(units)
        layer = Layer(
            weights=f"W{number}",
            biases=f"b{number}",
            inputs=below.outputs if below else spec.inputs,
            source=below.results.place if below else None,
            results=Segment(role, below.results.end if below else 0, size, units),
            row=below.row + below.rows if below else 0,
            folds=size // spec.width,
            length=below.results.size if below else spec.inputs,
            # A stack's scaled samples vary less than the activations above them.
            scale=4.0 if spec.labels and not below else 1.0,
        )
        chain.append(layer)
        return layer

    stages = []
    for number, units in enumerate(spec.sizes, 1):
        encoder = extend(Role.HIDDEN, units)
        code = encoder.results
        decoder = replace(
            encoder,
            weights=f"V{number}" if spec.labels else "W2",
            biases=f"c{number}" if spec.labels else "b2",
            inputs=units,
            source=code.place,
            results=Segment(Role.DECODER, code.end, encoder.length, encoder.inputs, encoder.source),
            row=encoder.row + encoder.rows,
            scale=2.0,
        )
        stages.append(Stage((*chain, decoder), number - 1))
    if spec.labels:
        extend(Role.SOFTMAX, spec.labels)
        stages += [Stage(tuple(chain), len(spec.sizes)), Stage(tuple(chain), 0)]
    return tuple(stages)


def layers_of(spec: NetworkSpec) -> list[Layer]:
    """Every layer of every stage, once."""
    return list(dict.fromkeys(layer for stage in stages_of(spec) for layer in stage.layers))


def shapes_of(spec: NetworkSpec) -> dict[str, tuple[int, ...]]:
    """Of the `Parameters`, in their order."""
    layers = layers_of(spec)
    matrices = {layer.weights: (layer.outputs, layer.inputs) for layer in layers}
    return matrices | {layer.biases: (layer.outputs,) for layer in layers}
