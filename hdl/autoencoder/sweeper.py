"""Walks the list of layer operations, and turns it into a command a cycle for the lane array."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from amaranth.hdl import Array, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from gatelearn.golden.autoencoder.layout import layout_of
from gatelearn.golden.autoencoder.schedule import (
    Kind,
    Operation,
    drain_cycles,
    row_cycles,
    sweeps_of,
)
from gatelearn.golden.autoencoder.spec import NetworkSpec
from gatelearn.hdl.autoencoder.array import command_layout, has_partial_sums


class Sweeper(wiring.Component):
    """Runs `sweep` over samples 0 to `last`, from `start` until `done`.

    A round begins when a sample is `available` and ends with `finished`. Nothing stalls within
    it. The other outputs go with `command`: which value to broadcast, and which to shift in.
    """

    start: Signal
    sweep: Signal
    last: Signal
    done: Signal
    busy: Signal
    available: Signal
    finished: Signal
    command: Any
    index: Signal
    of_sample: Signal
    lags: Signal
    broadcast_place: Signal
    local_place: Signal

    def __init__(self, spec: NetworkSpec) -> None:
        self.spec = spec
        places = range(layout_of(spec).places)
        longest = max(entry.length for sweep in sweeps_of(spec) for entry in sweep.operations)
        inputs = {
            "start": 1,
            "sweep": range(len(sweeps_of(spec))),
            "last": range(spec.samples),
            "available": 1,
        }
        outputs = {"done": 1, "busy": 1, "finished": 1, "command": command_layout(spec)}
        outputs |= {"index": range(longest), "of_sample": 1, "lags": 1}
        outputs |= {"broadcast_place": places, "local_place": places}
        ports = {name: In(shape) for name, shape in inputs.items()}
        super().__init__(ports | {name: Out(shape) for name, shape in outputs.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, command, sweeps = self.spec, self.command, sweeps_of(self.spec)
        operations = [operation for sweep in sweeps for operation in sweep.operations]
        *firsts, _ = accumulate((len(sweep.operations) for sweep in sweeps), initial=0)
        following = [o for sweep in sweeps for o in (*sweep.operations[1:], sweep.operations[0])]
        number, first = Signal(range(len(operations))), Signal(range(len(operations)))

        def look_up(
            field: Callable[[Operation], int], table: list[Operation] = operations
        ) -> Value:
            words = [int(field(entry)) for entry in table]
            return Const(words[0]) if len(set(words)) == 1 else Array(map(Const, words))[number]

        def cycles(operation: Operation, last_row: bool) -> int:
            return row_cycles(spec, operation.length) - 1 + last_row * operation.pause

        longest = max(drain_cycles(spec), *(cycles(operation, True) for operation in operations))
        timer = Signal(range(longest), reset_less=True)
        unstarted = Signal(range(-1, spec.samples), reset_less=True)
        live = Signal(3)  # Whether this round, the last and the one before have a sample.
        row = Signal(range(max(operation.rows for operation in operations)))
        last_row = row == look_up(lambda o: o.rows - 1)
        issuing, shifting, fresh, stepping = (
            Signal(name=name) for name in ("issuing", "shifting", "fresh", "stepping")
        )
        is_kind = {kind: Signal(name=f"is_{kind.name.lower()}") for kind in Kind}
        last_index = self.index == look_up(lambda o: o.length - 1)
        expired, replaying = Signal(), Signal()

        m.d.sync += [timer.eq(timer - 1), expired.eq(timer == 1), self.done.eq(0), replaying.eq(0)]
        with m.If(stepping):
            m.d.sync += self.index.eq(self.index + 1)
            m.d.sync += command.row.eq(command.row + look_up(lambda o: o.stride or 1))
            m.d.sync += self.broadcast_place.eq(self.broadcast_place + 1)
            with m.If(last_index):
                m.d.sync += [stepping.eq(0), issuing.eq(0)]
        with m.If(shifting):
            m.d.sync += self.local_place.eq(self.local_place + 1)

        with m.FSM() as fsm:
            with m.State("IDLE"):
                chosen = Array(map(Const, firsts))[self.sweep]
                m.d.sync += [first.eq(chosen), unstarted.eq(self.last), live.eq(0)]
                with m.If(self.start):
                    m.next = "AWAIT_SAMPLE"
            with m.State("AWAIT_SAMPLE"):
                m.d.sync += number.eq(first)
                trails = live[0] & first.matches(*(firsts[s.number] for s in sweeps if s.trails))
                with m.If(unstarted[-1] & ~trails):
                    m.d.sync += [timer.eq(drain_cycles(spec) - 1), expired.eq(0)]
                    m.next = "DRAIN"
                with m.Elif(unstarted[-1] | self.available):
                    m.d.sync += live.eq(live << 1 | ~unstarted[-1])
                    with m.If(~unstarted[-1]):
                        m.d.sync += unstarted.eq(unstarted - 1)
                    m.next = "START_ROW"
            with m.State("START_ROW"):
                lags = look_up(lambda o: o.lags)
                m.d.comb += command.swap.eq(1)
                m.d.sync += [self.index.eq(0), stepping.eq(1), self.lags.eq(lags)]
                m.d.sync += issuing.eq(Mux(lags, live[1], live[0]))
                m.d.sync += replaying.eq(look_up(lambda o: o.replays) & live[0])
                m.d.sync += fresh.eq(~Mux(lags, live[2], live[1]))
                m.d.sync += self.of_sample.eq(look_up(lambda o: o.broadcast is None))
                m.d.sync += self.broadcast_place.eq(look_up(lambda o: o.broadcast or 0))
                for kind, flag in is_kind.items():
                    m.d.sync += flag.eq(look_up(lambda o, kind=kind: o.kind == kind))
                across = look_up(lambda o: o.stride is not None)
                with m.If((row == 0) | across):
                    m.d.sync += command.row.eq(look_up(lambda o: o.weights) + Mux(across, row, 0))
                with m.If(last_row):
                    m.d.sync += self.local_place.eq(look_up(lambda o: o.local or 0, following))
                # Shifting always fills a row's last cycles. A row with no locals ignores them.
                for last in (False, True):
                    with m.If(last_row == last):
                        m.d.sync += timer.eq(look_up(lambda o, last=last: cycles(o, last) - 1))
                        at_once = look_up(lambda o, last=last: cycles(o, last) == spec.width)
                        m.d.sync += [shifting.eq(at_once), expired.eq(0)]
                m.next = "RUN_ROW"
            with m.State("RUN_ROW"):
                with m.If(timer == spec.width):
                    m.d.sync += shifting.eq(1)
                with m.If(expired):
                    m.d.sync += [shifting.eq(0), row.eq(Mux(last_row, 0, row + 1))]
                    m.d.sync += number.eq(number + last_row)
                    ends = [start - 1 for start in (*firsts[1:], len(operations))]
                    with m.If(last_row & number.matches(*ends)):
                        m.d.comb += self.finished.eq(1)
                        m.next = "AWAIT_SAMPLE"
                    with m.Else():
                        m.next = "START_ROW"
            with m.State("DRAIN"), m.If(expired):
                m.d.sync += self.done.eq(1)
                m.next = "IDLE"
        m.d.sync += self.busy.eq(self.start | ~fsm.ongoing("IDLE"))

        spread, gather, outer = (issuing & is_kind[kind] for kind in Kind)
        unloading = Signal(range(spec.width))
        # A replay sends whatever the lanes hold, to carry the kept code through the neuron unit.
        captures = (spread & last_index) | replaying
        with m.If(captures | (unloading != 0)):
            m.d.sync += unloading.eq(Mux(captures, spec.width, unloading) - 1)
        partial = gather & has_partial_sums(spec)
        scratch = layout_of(spec).rows + self.index
        m.d.comb += [
            command.shift_in.eq(shifting),
            command.weight_times_broadcast.eq(spread),
            command.weight_times_local.eq(gather),
            command.broadcast_times_local.eq(outer),
            command.sum_row.eq(Mux(partial, scratch, command.row)),
            command.add_own.eq(spread & (self.index != 0)),
            command.add_sum.eq((outer & ~fresh) | (partial & (row != 0))),
            command.write_sum.eq(outer | partial),
            command.capture.eq(captures),
            command.shift_out.eq(captures | (unloading != 0)),
            command.gather.eq(gather & last_row),
        ]
        return m
