"""`pm.sample`'s arguments, as `mcmc.sample`'s."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tindra import _core

# Each is refused unless it has one of these values.
_FIXED: dict[str, tuple[tuple[object, ...], str]] = {
    "step": ((None,), "NUTS samples every parameter"),
    "trace": ((None,), "the draws stay in memory"),
    "callback": ((None,), "the chains do not stop at each draw"),
    "return_inferencedata": ((True,), "the result is always a DataTree"),
    "discard_tuned_samples": ((True,), "the sampler does not keep the draws of its warm-up"),
    "keep_warning_stat": ((False,), "divergences are only flagged, in `diverging`"),
}
# These say how PyMC would compile the model or arrange its processes, which changes no result.
# fmt: off
_WITHOUT_EFFECT = (
    "backend", "blas_cores", "compile_kwargs", "jitter_max_retries", "mp_ctx", "n_init",
    "nuts_sampler", "progressbar_theme",
)
# fmt: on
_NUTS_NAMES = {
    "target_accept": "target_acceptance",
    "max_treedepth": "max_depth",
    "maxdepth": "max_depth",  # As nutpie has it.
    **{name: name for name in ("adapt_step_size", "step_size", "thin", "device", "dtype")},
    **{name: name for name in ("mass", "estimator", "inverse_mass")},
}
_INITS: dict[str, dict[str, Any]] = {
    "auto": {},
    "adapt_diag": {"mass": "diagonal"},
    "jitter+adapt_diag": {"mass": "diagonal"},
    "jitter+adapt_diag_grad": {"mass": "diagonal", "estimator": "gradients"},
    "adapt_full": {"mass": "dense"},
    "jitter+adapt_full": {"mass": "dense"},
}


def sampler_options(init: str, others: Mapping[str, Any]) -> dict[str, Any]:
    """What `init` and the keywords that `sample` does not name ask of the sampler."""
    if init not in _INITS:
        raise ValueError(f"sample: received init={init!r}, expected one of {tuple(_INITS)}")
    given = dict(others)
    for name, (allowed, reason) in _FIXED.items():
        if (value := given.pop(name, allowed[0])) not in allowed:
            raise NotImplementedError(f"sample: {name}={value!r} is not supported, as {reason}")
    for group in ("nuts", "nuts_sampler_kwargs"):
        nested = given.pop(group, None) or {}
        if not isinstance(nested, Mapping):
            raise TypeError(f"sample: received {type(nested).__name__} as {group}, expected a dict")
        if twice := sorted(nested.keys() & given.keys()):
            raise ValueError(f"sample: received {twice[0]} both by itself and in {group}")
        given.update(nested)
    options = dict(_INITS[init])
    for name, value in given.items():
        if name in _WITHOUT_EFFECT:
            continue
        if name not in _NUTS_NAMES:
            raise TypeError(
                f"sample: received the option {name!r}, expected one of pm.sample's own or of "
                f"{tuple(_NUTS_NAMES)}"
            )
        if value is not None:
            options[_NUTS_NAMES[name]] = value
    return options


def in_pymc_terms(message: str) -> str:
    """One of the sampler's messages, with its options under the names that `sample` takes."""
    for ours, theirs in {
        "target_acceptance": "target_accept",
        "max_depth": "max_treedepth",
    }.items():
        message = message.replace(ours, theirs)
    return message


def _own_seed(random_seed: Any) -> int:
    """One seed from none, a number, a sequence of numbers or any of NumPy's generators."""
    if isinstance(random_seed, np.random.RandomState):
        return int(random_seed.randint(2**63, dtype=np.int64))
    try:
        return int(np.random.default_rng(random_seed).integers(2**63))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"sample: received random_seed={random_seed!r}, expected None, integers that are not "
            "negative, or a generator of NumPy's"
        ) from None


def seed_of(random_seed: Any) -> int:
    """Ranks share a run, so all take the first one's seed, even if none was given."""
    return int.from_bytes(_core.from_first_rank("pymc.sample", _own_seed(random_seed).to_bytes(8)))
