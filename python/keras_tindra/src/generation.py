"""Compiles KerasHub's `generate`, which KerasHub does only for the backends that it knows."""

import importlib
from typing import Any

from keras_tindra.src import python_values
from keras_tindra.src.steps import Step, baked_settings
from keras_tindra.src.wrapping import Function, around


def _is_built_in(sampler: Any) -> bool:
    """A user's own may count, record or draw in Python at each token, which a trace does once."""
    parts = [getattr(sampler, name, None) for name in ("get_next_token", "compute_probabilities")]
    homes = [getattr(part, "__module__", "") for part in (type(sampler), *parts)]
    return all(home.startswith("keras_hub.") for home in homes) and all(
        _is_built_in(each) for each in vars(sampler).values() if hasattr(each, "get_next_token")
    )


class GenerateStep(Step):
    """A model's `generate_step`. Each rank generates the whole batch."""

    def __init__(self, model: Any, settings: list[Any]) -> None:
        def step(arguments: Any) -> Any:
            return model.generate_step(arguments[0], stop_token_ids=arguments[1])

        super().__init__(model, step, settings)
        self._mode.eager |= not _is_built_in(model.sampler)
        self._mode.may_become_eager = True  # A step of the user's own may read values.

    def __call__(self, batch: Any, stop_token_ids: Any = None) -> Any:
        return super().__call__((batch, stop_token_ids))

    def _share_of(self, batch: Any) -> Any:
        return batch

    def _call_eagerly(self, batch: Any) -> Any:
        return self._function(batch)


@around
def _compiling(make: Function, model: Any) -> Any:
    step = model.generate_function
    settings = [*baked_settings(model, training=False), _is_built_in(model.sampler)]
    if step is None or (isinstance(step, GenerateStep) and not step.is_current(settings)):
        python_values.watch(importlib.import_module("keras_hub.src.samplers.sampler").Sampler)
        step = model.generate_function = GenerateStep(model, settings)
    return step.refresh() if isinstance(step, GenerateStep) else make(model)


def amend(kind: Any) -> None:
    """Takes each class of model as it is made. `Seq2SeqLM` is a subclass of this one."""
    if (kind.__module__, kind.__name__) == ("keras_hub.src.models.causal_lm", "CausalLM"):
        kind.make_generate_function = _compiling(kind.make_generate_function)
