"""`tf.random`. The distributions are TensorFlow's, but a seed gives other draws than it does."""

import inspect
import itertools
import secrets
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf._documenting import documented, name_functions, parameters_of, taking
from tindra.tf._refusals import missing_from
from tindra.tf._sampling import log_uniform_candidate_sampler as log_uniform_candidate_sampler
from tindra.tf._sampling import uniform_candidate_sampler as uniform_candidate_sampler
from tindra.tf._tensors import StringTensor, as_dtype, host, ints, op, tensor

__getattr__ = missing_from("random")

_Draw = Callable[..., Any]
# Ranks run as one process, so they must draw and shuffle alike.
_ENTROPY = int.from_bytes(_core.from_first_rank("tf.random", secrets.token_bytes(8)))
_seed: int | None = None
# Each operation's seed has a sequence of draws. A compiled function takes its keys from a variable
# on its device, and all else counts on the host, which threads can do at once.
_counters: dict[int | None, Iterator[int]] = {}
_states: dict[tuple[int | None, str], tindra.Variable] = {}


def _words(seed: int | None, stream: int) -> Any:
    root = (_ENTROPY if seed is None else 0) if _seed is None else _seed
    entropy = [root % 2**64, 2**64 if seed is None else int(seed) % 2**64, stream]
    return np.random.SeedSequence(entropy).generate_state(2)


def set_seed(seed: int | None) -> None:
    """Restarts every sequence of draws from the global `seed`."""
    global _seed  # noqa: PLW0603
    _seed = None if seed is None else int(seed)
    _counters.clear()
    for (own, _), state in _states.items():
        state.assign(_words(own, 0))


def host_words(seed: int | None = None) -> Any:
    """The next key of the sequence of `seed`, in NumPy."""
    return _words(seed, next(_counters.setdefault(seed, itertools.count(1))))


def host_generators(seed: int | None) -> Callable[[int], np.random.Generator]:
    """A generator for each pass over a dataset. Datasets with the same `seed` get the same ones."""
    words = host_words() if seed is None else _words(seed, 0)
    return lambda number: np.random.default_rng([*words, number])


def _advance(state: tindra.Variable) -> Array:
    following, key = tindra.random.split(state.value)
    state.assign(tindra.astype(following, state.dtype))
    return key


def next_key(seed: int | None = None) -> Array:
    """The next key of the sequence of `seed`, which a compiled function draws anew at each run."""
    if not _core.is_tracing():
        return tindra.asarray(host_words(seed))
    place = seed, tindra.current_device().name
    if place not in _states:
        _states[place] = tindra.Variable(_words(seed, 0))
    return _advance(_states[place])


def _gaussian(noise: Callable[..., Array]) -> _Draw:
    def draw(
        key: Array, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = tindra.float32
    ) -> Any:
        values = noise(key, ints(shape), dtype=as_dtype(dtype))
        return values * tensor(stddev, dtype) + tensor(mean, dtype)

    return draw


def _uniform(
    key: Array, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = tindra.float32
) -> Array:
    dtype = as_dtype(dtype)
    if dtype.is_integer and maxval is None:
        raise ValueError("tf.random.uniform: received no maxval, which integers need")
    draw: Any = tindra.random.randint if dtype.is_integer else tindra.random.uniform
    low, high = tensor(minval, dtype), tensor(1 if maxval is None else maxval, dtype)
    values: Array = draw(key, ints(shape), minval=low, maxval=high, dtype=dtype)
    return values


def _categorical(key: Array, logits: Any, num_samples: Any, dtype: Any = None) -> Any:
    scores = tensor(logits)
    if scores.ndim != 2:
        raise ValueError(f"tf.random.categorical: received shape {scores.shape}, expected a matrix")
    draws = tindra.random.categorical(key, scores[:, None], (len(scores), int(num_samples)))
    return tensor(draws, dtype or tindra.int64)


def _sample(family: str, key: Array, shape: Any, parameters: list[Any], dtype: Any) -> Any:
    """The draws' axes come before those of the parameters."""
    wide = tindra.float64 if as_dtype(dtype).itemsize == 8 else tindra.float32
    given = tindra.broadcast_arrays(*[tensor(tensor(x), wide) for x in parameters])
    spread = [tindra.broadcast_to(x, (*ints(shape), *x.shape)) for x in given]
    return tensor(getattr(tindra.distributions, family)(*spread).sample(key), dtype)


def _gamma(key: Array, shape: Any, alpha: Any, beta: Any = None, dtype: Any = "float32") -> Any:
    return _sample("Gamma", key, shape, [alpha, 1.0 if beta is None else beta], dtype)


def _poisson(key: Array, shape: Any, lam: Any, dtype: Any = tindra.float32) -> Any:
    return _sample("Poisson", key, shape, [lam], dtype)


def _shuffle(key: Array, value: Any) -> Any:
    x = tensor(value)
    order = tindra.argsort(tindra.random.randint(key, len(x), maxval=1 << 62, dtype=tindra.int64))
    return x[host(order)] if isinstance(x, StringTensor) else tindra.take(x, order, axis=0)


def seeded(draw: _Draw, to_key: Callable[[Any], Array] = next_key) -> Callable[..., Array]:
    """`draw`, with a seed after its other parameters, which `to_key` turns into its key."""
    count = draw.__code__.co_argcount - 1

    def call(*args: Any, seed: Any = None, **kwargs: Any) -> Any:
        return draw(to_key(*args[count:] or [seed]), *args[:count], **kwargs)

    last = inspect.Parameter("seed", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    return op(taking([*parameters_of(draw)[1:], last], call))


def key_of(seed: Any) -> Array:
    """The key for a stateless operation's `seed`, which is a pair of integers."""
    return tindra.astype(tensor(seed), tindra.uint32)


def _stateless(draw: _Draw) -> Callable[..., Array]:
    def call(shape: Any, seed: Any, *args: Any, **kwargs: Any) -> Any:
        return draw(key_of(seed), shape, *args, **kwargs)

    return op(taking([*parameters_of(call)[:2], *parameters_of(draw)[2:]], call))


_normal, _truncated = _gaussian(tindra.random.normal), _gaussian(tindra.random.truncated_normal)

categorical = documented(
    seeded(_categorical),
    "`num_samples` classes of `dtype` for each row of `logits`, from the sequence of `seed`.",
)
gamma = documented(
    seeded(_gamma),
    "Gamma draws of `shape` and `dtype`, with the concentration `alpha` and the rate `beta`, "
    "from the sequence of `seed`.",
)
normal = documented(
    seeded(_normal),
    "Normal draws of `shape` and `dtype`, with `mean` and `stddev`, from the sequence of `seed`.",
)
poisson = documented(
    seeded(_poisson),
    "Poisson draws of `shape` and `dtype`, with the mean `lam`, from the sequence of `seed`.",
)
shuffle = documented(
    seeded(_shuffle), "`value`, shuffled along its first axis, from the sequence of `seed`."
)
truncated_normal = documented(
    seeded(_truncated),
    "Normal draws of `shape` and `dtype`, within two `stddev` of `mean`, from the sequence of "
    "`seed`.",
)
uniform = documented(
    seeded(_uniform),
    "Draws of `shape` and `dtype`, evenly from `minval` up to `maxval`, from the sequence of "
    "`seed`.",
)
stateless_gamma = documented(
    _stateless(_gamma),
    "Gamma draws of `shape` and `dtype`, with the concentration `alpha` and the rate `beta`, as "
    "a function of the pair `seed`.",
)
stateless_normal = documented(
    _stateless(_normal),
    "Normal draws of `shape` and `dtype`, with `mean` and `stddev`, as a function of the pair "
    "`seed`.",
)
stateless_poisson = documented(
    _stateless(_poisson),
    "Poisson draws of `shape` and `dtype`, with the mean `lam`, as a function of the pair `seed`.",
)
stateless_truncated_normal = documented(
    _stateless(_truncated),
    "Normal draws of `shape` and `dtype`, within two `stddev` of `mean`, as a function of the "
    "pair `seed`.",
)
stateless_uniform = documented(
    _stateless(_uniform),
    "Draws of `shape` and `dtype`, evenly from `minval` up to `maxval`, as a function of the "
    "pair `seed`.",
)


@op
def stateless_categorical(logits: Any, num_samples: Any, seed: Any, dtype: Any = None) -> Any:
    """`num_samples` classes of `dtype` for each row of `logits`, as a function of the
    pair `seed`.
    """
    return _categorical(key_of(seed), logits, num_samples, dtype)


def split(seed: Any, num: int = 2) -> Any:
    """`num` independent seeds from the pair `seed`."""
    return tensor(tindra.random.split(key_of(seed), num), tensor(seed).dtype)


def fold_in(seed: Any, data: Any) -> Any:
    """A new seed from the pair `seed` and the integer `data`."""
    key = tindra.random.split(key_of(seed), 1)[0] + tindra.astype(tensor(data), tindra.uint32)
    return tensor(split(key, 1)[0], tensor(seed).dtype)


class Generator:
    """A sequence of draws with a state of its own, which starts as `key`. Use `from_seed`."""

    def __init__(self, key: Any) -> None:
        self._state = tindra.Variable(key_of(key))

    @classmethod
    def from_seed(cls, seed: int) -> "Generator":
        """The generator for the integer `seed`."""
        return cls(np.random.SeedSequence(int(seed) % 2**64).generate_state(2))

    @classmethod
    def from_non_deterministic_state(cls) -> "Generator":
        """A generator that the system's entropy seeds."""
        return cls(
            tindra.asarray(
                np.frombuffer(_core.from_first_rank("tf.random", secrets.token_bytes(8)), np.uint32)
            )
        )

    def reset_from_seed(self, seed: int) -> None:
        """Starts again, as the generator for `seed`."""
        self._state.assign(self.from_seed(seed)._state.value)

    @op
    def normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = tindra.float32
    ) -> Any:
        """Normal draws of `shape` and `dtype`, with `mean` and `stddev`."""
        return _normal(_advance(self._state), shape, mean, stddev, dtype)

    @op
    def truncated_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = tindra.float32
    ) -> Any:
        """Normal draws of `shape` and `dtype`, within two `stddev` of `mean`."""
        return _truncated(_advance(self._state), shape, mean, stddev, dtype)

    @op
    def uniform(
        self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = tindra.float32
    ) -> Any:
        """Draws of `shape` and `dtype`, evenly from `minval` up to `maxval`."""
        return _uniform(_advance(self._state), shape, minval, maxval, dtype)

    def make_seeds(self, count: int = 1) -> Any:
        """`count` seeds for stateless draws, as the columns of a matrix."""
        return tensor(tindra.random.split(_advance(self._state), count).T, tindra.int64)

    def split(self, count: int = 1) -> list["Generator"]:
        """`count` independent generators."""
        return [Generator(key) for key in self.make_seeds(count).T]


_global: list[Generator] = []


def get_global_generator() -> Generator:
    """The generator that the whole program shares."""
    if not _global:
        _global.append(Generator.from_seed(_ENTROPY))
    return _global[0]


def set_global_generator(generator: Generator) -> None:
    """Makes `generator` the one that the whole program shares."""
    _global[:] = [generator]


experimental = SimpleNamespace(
    Generator=Generator,
    get_global_generator=get_global_generator,
    set_global_generator=set_global_generator,
    stateless_fold_in=fold_in,
    stateless_shuffle=op(lambda tensor, seed: _shuffle(key_of(seed), tensor)),
    stateless_split=split,
)


name_functions(globals())
