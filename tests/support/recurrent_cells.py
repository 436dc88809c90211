"""Cells as users write them. Each takes a source of weights, the features and the units, and
returns the widths of its states and a function from an input and states to an output and states."""

import tindra as td

sigmoid = td.nn.sigmoid


def split(x, parts):
    width = x.shape[-1] // parts
    return [x[:, i * width : (i + 1) * width] for i in range(parts)]


def simple(new, f, h, activation=td.tanh):
    w, u, b = new(f, h), new(h, h), new(h)

    def step(x, states):
        y = activation(x @ w + b + states[0] @ u)
        return y, [y]

    return [h], step


def leaky_simple(new, f, h):
    return simple(new, f, h, lambda x: td.where(x > 0, td.nn.softsign(x), 0.1 * x))


def lstm(new, f, h, peephole=False):
    w, u, b, p = new(f, 4 * h), new(h, 4 * h), new(4 * h), new(3, h)

    def step(x, states):
        i, forget, g, o = split(x @ w + states[0] @ u + b, 4)
        if peephole:
            i, forget = i + p[0] * states[1], forget + p[1] * states[1]
        c = sigmoid(forget) * states[1] + sigmoid(i) * td.tanh(g)
        y = sigmoid(o + p[2] * c if peephole else o) * td.tanh(c)
        return y, [y, c]

    return [h, h], step


def peephole_lstm(new, f, h):
    return lstm(new, f, h, peephole=True)


def dropout_lstm(new, f, h):
    """Each gate has its own masks, for the input and for the state."""
    w, u = new(f, 4 * h), new(h, 4 * h)
    masks = [(new.rows(f), new.rows(h)) for _ in range(4)]

    def step(x, states):
        i, forget, g, o = (
            (x * on_x) @ part_w + (states[0] * on_h) @ part_u
            for (on_x, on_h), part_w, part_u in zip(masks, split(w, 4), split(u, 4), strict=True)
        )
        c = sigmoid(forget) * states[1] + sigmoid(i) * td.tanh(g)
        y = sigmoid(o) * td.tanh(c)
        return y, [y, c]

    return [h, h], step


def packed_lstm(new, f, h):
    """One matrix for the input and the state, and one array for both states."""
    w = new(f + h, 4 * h)

    def step(x, states):
        c, y = split(states[0], 2)
        gates = td.reshape(td.concat([x, y], axis=1) @ w, (-1, 4, h))
        c = sigmoid(gates[:, 1] + 1) * c + sigmoid(gates[:, 0]) * td.tanh(gates[:, 2])
        y = sigmoid(gates[:, 3]) * td.tanh(c)
        return y, [td.concat([c, y], axis=1)]

    return [2 * h], step


def projected_lstm(new, f, h):
    narrow = (h + 1) // 2
    w, u, p = new(f, 4 * h), new(narrow, 4 * h), new(narrow, h)

    def step(x, states):
        i, forget, g, o = split(x @ w + states[0] @ u, 4)
        c = sigmoid(forget) * states[1] + sigmoid(i) * td.tanh(g)
        y = (sigmoid(o) * td.tanh(c)) @ p.T
        # This is 0 / 0 in any padding.
        y = y * (y * y) / (y * y)
        return y, [y, c]

    return [narrow, h], step


def gru(new, f, h, reset_after=True):
    w, u, b = new(f, 3 * h), new(h, 3 * h), new(2, 3 * h)

    def step(x, states):
        from_x, from_h = split(x @ w + b[0], 3), split(states[0] @ u + b[1], 3)
        z, r = sigmoid(from_x[0] + from_h[0]), sigmoid(from_x[1] + from_h[1])
        inner = r * from_h[2] if reset_after else (r * states[0]) @ u[:, 2 * h :]
        y = z * states[0] + (1 - z) * td.tanh(from_x[2] + inner)
        return y, [y]

    return [h], step


def reset_before_gru(new, f, h):
    return gru(new, f, h, reset_after=False)


def stacked(new, f, h):
    (lower_widths, lower), (upper_widths, upper) = lstm(new, f, h), gru(new, h, h + 2)

    def step(x, states):
        middle, first = lower(x, states[:2])
        y, second = upper(middle, states[2:])
        return y, first + second

    return lower_widths + upper_widths, step


def independent(new, f, h):
    """No product of the state at all."""
    w, u = new(f, h), new(h)

    def step(x, states):
        y = td.tanh(x @ w + u * states[0])
        return y, [y]

    return [h], step


def second_order(new, f, h):
    """It looks two steps back, and its input enters in three unusual ways."""
    w, u, v = new(f, h), new(h, h), new(h, h)

    def step(x, states):
        drive, rate = td.sin(x @ w), sigmoid(td.sum(x, axis=1, keepdims=True))
        y = td.tanh((states[0] * drive) @ u + states[1] @ v + drive)
        return states[1], [rate * y + (1 - rate) * states[0], states[0]]

    return [h, h], step


def read_out(new, f, h):
    """Its output is no state, and is not finite where the state is zero."""
    (widths, inner), v = simple(new, f, h), new(h, 3)

    def step(x, states):
        y, states = inner(x, states)
        return y @ v / td.sqrt(td.sum(y * y, axis=1, keepdims=True)), states

    return widths, step


def normalised(x):
    centred = x - td.mean(x, axis=1, keepdims=True)
    return centred / td.sqrt(td.mean(centred**2, axis=1, keepdims=True) + 0.1)


def normalised_lstm(new, f, h):
    """Layer normalisation of all the gates together, and of the memory."""
    w, u, gain = new(f, 4 * h), new(h, 4 * h), new(4 * h, scale=1)

    def step(x, states):
        i, forget, g, o = split(normalised(x @ w + states[0] @ u) * gain, 4)
        c = sigmoid(forget) * states[1] + sigmoid(i) * td.tanh(g)
        y = sigmoid(o) * td.tanh(normalised(c))
        return y, [y, c]

    return [h, h], step


def pooled(new, f, h):
    """Sums of a narrower state meet a product, an input, and a state of one number."""
    narrow = (h + 1) // 2
    w, u, v = new(f, h), new(h, narrow), new(narrow, h)

    def step(x, states):
        wide, middle, level = states
        total, size = td.sum(middle, axis=1, keepdims=True), td.sum(wide**2, axis=1, keepdims=True)
        y = td.tanh(x @ w + middle @ v + td.where(total > 0, level, total))
        level = td.tanh(level + size / (1 + x[:, :1] ** 2) / h)
        return y, [y, td.tanh(wide @ u) / td.sqrt(1 + size), level]

    return [h, narrow, 1], step


CELLS = [
    simple,
    leaky_simple,
    lstm,
    peephole_lstm,
    dropout_lstm,
    packed_lstm,
    projected_lstm,
    gru,
    reset_before_gru,
    stacked,
    independent,
    second_order,
    read_out,
    normalised_lstm,
    pooled,
]
