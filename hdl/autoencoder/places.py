"""What kind of neuron a place holds, which depends on the stage that a sweep belongs to."""

from collections.abc import Callable, Iterable

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value

from gatelearn.golden.autoencoder.layers import Role, Segment, Stage, stages_of
from gatelearn.golden.autoencoder.schedule import Sweep, sweeps_of
from gatelearn.golden.autoencoder.spec import NetworkSpec


class Places:
    """Decodes places for the `sweep` that came with the last `start`. With one stage, that is a
    comparison or two.
    """

    def __init__(self, m: Module, spec: NetworkSpec, start: Value, sweep: Value) -> None:
        self._m, self._start, self._sweep = m, start, sweep
        self._stages, self._sweeps = stages_of(spec), sweeps_of(spec)
        self._stage = self.held("stage", lambda sweep: self._stages.index(sweep.stage))

    def look_up(self, fact: Callable[[Sweep], int]) -> Value:
        """A fact about the sweep that is starting."""
        return Array(Const(int(fact(sweep))) for sweep in self._sweeps)[self._sweep]

    def held(self, name: str, fact: Callable[[Sweep], int]) -> Value:
        """A fact about the sweep that is under way."""
        if len(values := {int(fact(sweep)) for sweep in self._sweeps}) == 1:
            return Const(*values)
        held = Signal(range(max(values) + 1), name=name, reset_less=True)
        with self._m.If(self._start):
            self._m.d.sync += held.eq(self.look_up(fact))
        return held

    def has_role(self, place: Value, role: Role) -> Value:
        return self.within(place, lambda s: (s.place, s.end) if s.role == role else None)

    def is_padding(self, place: Value) -> Value:
        """Of a layer with sigmoids."""
        sigmoids = (Role.HIDDEN, Role.DECODER)
        return self.within(
            place, lambda s: (s.place + s.units, s.end) if s.role in sigmoids else None
        )

    def within(self, place: Value, span: Callable[[Segment], tuple[int, int] | None]) -> Value:
        """Whether `place` is in the span that one of the segments gives."""

        def test(stage: Stage) -> Value:
            tests = [
                (place >= low if low else 1)
                & (place < high if high < stage.segments[-1].end else 1)
                for low, high in _joined(filter(None, map(span, stage.segments)))
            ]
            return Cat(tests).any()

        return self._by_stage(test)

    def to_partner(self, place: Value) -> Value:
        """How far back the activation lies that goes with `place`, if one does."""

        def distance(stage: Stage) -> Value:
            pairs = [
                (s.place, s.place - s.partner) for s in stage.segments if s.partner is not None
            ]
            chosen: Value = Const(pairs[0][1] if pairs else 0)
            for first, gap in pairs[1:]:
                chosen = Mux(place >= first, gap, chosen)
            return chosen

        return self._by_stage(distance)

    def _by_stage(self, value: Callable[[Stage], Value]) -> Value:
        values = [value(stage) for stage in self._stages]
        return values[0] if len(values) == 1 else Array(values)[self._stage]


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for low, high in spans:
        if low < high:
            joined.append((joined.pop()[0] if joined and joined[-1][1] == low else low, high))
    return joined
