"""The rules for convolution and pooling."""

from typing import NamedTuple

from tindra.export._errors import AmbiguousError, misfit
from tindra.export._nodes import Node, make
from tindra.export._reading import Call
from tindra.export._sizes import Extent, Shape
from tindra.export._views import Padding, pad, stored


class Window(NamedTuple):
    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: Padding | None  # None where only "same" describes it, since it varies with the size.
    is_same: bool

    @property
    def spans(self) -> list[int]:
        return [(n - 1) * d + 1 for n, d in zip(self.size, self.dilation, strict=True)]


def _same_before(length: int, span: int, stride: int) -> int:
    return max((length - 1) // stride * stride + span - length, 0) // 2


def _axis(call: Call, axis: int, span: int, stride: int) -> tuple[tuple[int, int] | None, bool]:
    """The fixed padding that gives this axis, if any does, and whether "same" gives it."""
    fit, length = call.fit, call.inputs[0].shape[axis + 1]
    befores, afters = zip(*(padding[axis] for padding in call.each("padding")), strict=True)
    places, same_places = call.extents()[axis + 1], (length + (stride - 1)) // stride
    is_same = places == fit.values(same_places) and befores == tuple(
        _same_before(n, span, stride) for n in fit.values(length)
    )
    before = befores[0]
    if isinstance(length, int):
        return (before, call.each("padding")[0][axis][1]), is_same
    found: dict[int, Extent] = {}
    for after in sorted(range(min(afters) - stride, max(afters) + stride), key=abs):
        candidate = (length + (before + after - span)) // stride + 1
        if len(set(befores)) == 1 and fit.values(candidate) == places:
            found[after] = candidate
    if not found:
        return None, is_same
    fit.only([*found.values(), *([same_places] if is_same else [])])
    if is_same and not fit.always(lambda n: _same_before(n, span, stride) == before, length):
        raise AmbiguousError
    return (before, next(iter(found))), is_same


def _bare(call: Call) -> Window:
    size, strides, dilation = (tuple(call[key]) for key in ("size", "strides", "dilation"))
    return Window(size, strides, dilation, None, False)


def _slide(call: Call) -> tuple[Node, Window, Shape]:
    """The input, the window, whose padding is not negative, and the result's spatial extents."""
    x, window = call.inputs[0], _bare(call)
    steps = list(zip(window.spans, window.strides, strict=True))
    axes = [_axis(call, axis, *step) for axis, step in enumerate(steps)]
    is_same = all(same for _, same in axes)
    padding = [pair for pair, _ in axes if pair]
    if len(padding) < len(axes):
        if not is_same or max(window.dilation) > 1 or any(span < stride for span, stride in steps):
            raise misfit(f"the padding of {call.name}")
        places = ((n + (s - 1)) // s for n, s in zip(x.shape[1:], window.strides, strict=False))
        return x, window._replace(is_same=True), tuple(places)
    if call.name == "conv" and x.op == "pad" and x.options["fill"] == 0:
        batch, *outer, channels = x.options["padding"]
        if batch == channels == (0, 0):
            padding = [(a + c, b + d) for (a, b), (c, d) in zip(padding, outer, strict=True)]
            x, is_same = x.inputs[0], False
    x = pad(x, ((0, 0), *((min(a, 0), min(b, 0)) for a, b in padding), (0, 0)))
    padding = [(max(a, 0), max(b, 0)) for a, b in padding]
    space = tuple(
        (n + (sum(pair) - span)) // stride + 1
        for n, pair, (span, stride) in zip(x.shape[1:-1], padding, steps, strict=True)
    )
    return x, window._replace(padding=tuple(padding), is_same=is_same), space


def conv(call: Call) -> Node:
    (x, window, space), kernel = _slide(call), stored(call.inputs[1])
    shape = (x.shape[0], *space, kernel.shape[-1])
    return make("conv", [x, kernel], shape, window=window, groups=call["groups"])


def pool(call: Call) -> Node | None:
    if not call.inputs[0].is_float:
        return None
    x, window, space = _slide(call)
    return make(call.name, [x], (x.shape[0], *space, x.shape[-1]), window=window)


def conv_transpose(call: Call) -> Node:
    """The node gives every place that a window reaches, and the padding is then cut off."""
    x, kernel, window = call.inputs[0], stored(call.inputs[1]), _bare(call)
    steps = zip(x.shape[1:-1], window.strides, window.spans, strict=True)
    space = [(n - 1) * stride + span for n, stride, span in steps]
    cuts = []
    for axis, whole in enumerate(space):
        befores = [padding[axis][0] for padding in call.each("padding")]
        ends = zip(call.extents()[axis + 1], befores, call.fit.values(whole), strict=True)
        pairs = {(-before, n + before - reach) for n, before, reach in ends}
        if len(pairs) > 1:
            raise misfit("the padding of conv_transpose")
        cuts.append(pairs.pop())
    shape = (x.shape[0], *space, kernel.shape[-2] * call["groups"])
    y = make("conv_transpose", [x, kernel], shape, window=window, groups=call["groups"])
    return pad(y, ((0, 0), *cuts, (0, 0)))
