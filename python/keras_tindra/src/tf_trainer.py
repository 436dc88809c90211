"""What Keras's trainer for TensorFlow keeps from Keras 2, for the steps that programs write."""

from types import SimpleNamespace
from typing import Any

from keras.src.metrics import Mean


class OlderMethods:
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
