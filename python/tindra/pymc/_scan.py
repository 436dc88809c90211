"""PyTensor's `Scan`, as Tindra's."""

from typing import Any, NamedTuple

import numpy as np

import tindra as td
from tindra.pymc._graph import call, translates
from tindra.pymc._values import NotConstantError, Stopped, array, known


class _Carry(NamedTuple):
    buffers: list[td.Array]  # Whole, for the states that are written at several taps.
    histories: list[list[td.Array]]  # The latest values of the other tapped states, oldest first.
    untraced: dict[int, td.Array]  # By position, without the random generators.
    number: list[td.Array]  # That of the iteration, if anything needs it.
    is_over: list[td.Array]  # Whether an `until` has held, if there is one.


class _Loop:
    """The operands of one `Scan`, by their kinds."""

    def __init__(self, op: Any, inputs: tuple[Any, ...]) -> None:
        info = op.info
        self.op = op
        self.steps = int(known(inputs[0], "the number of steps of a Scan"))
        self.sequences = [each[: self.steps] for each in op.outer_seqs(inputs)]
        self.buffers = [array(each) for each in op.outer_mitmot(inputs)]
        self.states = [*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)]
        self.taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
        self.untraced = list(op.outer_untraced_sit_sot(inputs))
        self.lengths = [
            int(known(each, "the length of a Scan")) for each in op.outer_nitsot(inputs)
        ]
        self.shared = list(op.outer_non_seqs(inputs))

    def start(self) -> _Carry:
        is_while = self.op.info.as_while
        pairs = zip(self.states, self.taps, strict=True)
        return _Carry(
            self.buffers,
            [[array(state[i]) for i in range(-min(taps))] for state, taps in pairs],
            {i: array(x) for i, x in enumerate(self.untraced) if hasattr(x, "shape")},
            [td.zeros((), dtype="int64")] if is_while or self.buffers else [],
            [td.asarray(False)] if is_while else [],
        )

    def _arguments(self, carry: _Carry, rows: list[td.Array]) -> list[Any]:
        arguments: list[Any] = list(rows)
        for buffer, taps in zip(carry.buffers, self.op.info.mit_mot_in_slices, strict=True):
            arguments += [buffer[carry.number[0] + (tap - min(taps))] for tap in taps]
        for history, taps in zip(carry.histories, self.taps, strict=True):
            arguments += [history[tap] for tap in taps]
        arguments += [carry.untraced.get(i, each) for i, each in enumerate(self.untraced)]
        return arguments + self.shared

    def step(self, carry: _Carry, rows: list[td.Array]) -> tuple[_Carry, list[td.Array]]:
        info = self.op.info
        outputs = [each for each in self.op.fgraph.outputs if hasattr(each.type, "dtype")]
        results = map(array, call(self.op, self._arguments(carry, rows), outputs))
        buffers = list(carry.buffers)
        for i, taps in enumerate(info.mit_mot_out_slices):
            for tap in taps:
                at = carry.number[0] + (tap - min(info.mit_mot_in_slices[i]))
                buffers[i] = td.scatter(buffers[i], at, next(results))
        histories = [[*old[1:], _like(next(results), old[0])] for old in carry.histories]
        emitted = [each[-1] for each in histories] + [next(results) for _ in self.lengths]
        untraced = {i: _like(next(results), old) for i, old in carry.untraced.items()}
        is_over = [td.astype(each, td.bool) for each in results]
        new = _Carry(buffers, histories, untraced, [n + 1 for n in carry.number], is_over)
        if info.as_while:
            new = td.cond(carry.is_over[0], lambda: carry, lambda: new)
        return new, emitted

    def _rolled(self) -> tuple[_Carry, list[td.Array]]:
        start, sequences = self.start(), [array(each) for each in self.sequences]
        if sequences and self.steps and not any(start):
            return start, td.vmap(lambda rows: self.step(start, rows)[1])(sequences)
        return td.scan(self.step, start, sequences, length=self.steps)

    def _unrolled(self) -> tuple[_Carry, list[td.Array]]:
        """Each iteration then knows its own data, which may decide shapes, as in `x[:t]`."""
        carry, emitted = self.start(), []
        for i in range(self.steps):
            carry, rows = self.step(carry, [each[i, ...] for each in self.sequences])
            emitted.append(rows)
        return carry, [td.stack(rows) for rows in zip(*emitted, strict=True)]

    def run(self) -> list[Any]:
        try:
            last, emitted = self._rolled()
        except NotConstantError:
            last, emitted = self._unrolled()
        firsts = [[array(x[: -min(taps)])] for x, taps in zip(self.states, self.taps, strict=True)]
        lengths = [state.shape[0] for state in self.states] + self.lengths
        outputs: list[Any] = []
        for i, (rows, length) in enumerate(zip(emitted, lengths, strict=True)):
            whole = td.concat([*firsts[i], rows]) if i < len(firsts) else rows
            if self.op.info.as_while:
                outputs.append(Stopped(whole, last.number[0] + (len(whole) - self.steps)))
            else:
                outputs.append(_resized(whole, length))
        untraced = [last.untraced.get(i, each) for i, each in enumerate(self.untraced)]
        return [*last.buffers, *outputs, *untraced]


def _like(value: td.Array, old: td.Array) -> td.Array:
    return td.broadcast_to(td.astype(value, old.dtype), old.shape)


def _resized(rows: td.Array, length: int) -> td.Array:
    """A buffer that is too short keeps the latest rows, and one that is too long ends in zeros."""
    if length <= len(rows):
        return rows[len(rows) - length :]
    return td.concat([rows, array(np.zeros((length - len(rows), *rows.shape[1:])), rows.dtype)])


@translates("Scan", folds=False)
def _scan(node: Any, *inputs: Any) -> list[Any]:
    return _Loop(node.op, inputs).run()
