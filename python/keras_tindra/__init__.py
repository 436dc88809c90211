"""Tindra as a Keras backend. Keras loads `keras_tindra.src` when `KERAS_BACKEND=tindra`."""

import keras  # noqa: F401  Keras must start first, because it imports this package in turn.

from keras_tindra.src.gradients import variable_grad

__all__ = ["variable_grad"]
