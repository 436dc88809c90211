"""`keras.ops`, in the modules in which Keras looks for them."""

from keras_tindra.src.ops import core, image, linalg, math, nn, numpy
from keras_tindra.src.ops.core import *  # noqa: F403

__all__ = ["core", "image", "linalg", "math", "nn", "numpy"]
