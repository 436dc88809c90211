"""`keras.ops.image`, of which Tindra has nothing yet."""

from keras_tindra.src.missing import missing_from

__getattr__ = missing_from("keras.ops.image")
