"""What the training steps of TensorFlow's programs expect of a trainer."""

import inspect
from types import SimpleNamespace
from typing import Any

from keras.src.metrics import Mean

from keras_tindra.src import tf_package


def builds_as_it_runs(model: Any) -> bool:
    """On TensorFlow a step makes the variables that it uses, and `call` need not suit the data.

    A step that uses `variable_grad` names its variables beforehand, so those must be built.
    """
    if not tf_package.is_used_by_program():
        return False
    code = getattr(inspect.unwrap(model.train_step), "__code__", None)
    has_no_call = type(model).call.__module__ == "keras.src.models.model"
    return has_no_call or (code is not None and "GradientTape" in code.co_names)


class OlderMethods:
    """Those that Keras's trainer for TensorFlow keeps from Keras 2."""

    def compiled_loss(
        self: Any, y: Any, y_pred: Any, sample_weight: Any = None, regularization_losses: Any = None
    ) -> Any:
        """The model's own regularisation is always added."""
        return self.compute_loss(x=None, y=y, y_pred=y_pred, sample_weight=sample_weight)

    @property
    def compiled_metrics(self: Any) -> Any:
        def update_state(y: Any, y_pred: Any, sample_weight: Any = None) -> None:
            # As on TensorFlow, a Mean, which the loss's is, gets the predictions.
            for metric in self.metrics:
                values = (y_pred,) if isinstance(metric, Mean) else (y, y_pred)
                metric.update_state(*values, sample_weight=sample_weight)

        return SimpleNamespace(update_state=update_state)
