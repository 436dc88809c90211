"""`keras.ops.numpy`. It includes what Keras 3.16 could compose, which would narrow float64."""

from keras_tindra.src.missing import missing_from
from keras_tindra.src.ops.numpy.counting import *  # noqa: F403
from keras_tindra.src.ops.numpy.creation import *  # noqa: F403
from keras_tindra.src.ops.numpy.elementwise import *  # noqa: F403
from keras_tindra.src.ops.numpy.indexing import *  # noqa: F403
from keras_tindra.src.ops.numpy.manipulation import *  # noqa: F403
from keras_tindra.src.ops.numpy.products import *  # noqa: F403
from keras_tindra.src.ops.numpy.reductions import *  # noqa: F403
from keras_tindra.src.ops.numpy.statistics import *  # noqa: F403

__getattr__ = missing_from("keras.ops")
