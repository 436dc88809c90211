"""What is left out, and bad input, get an error that names the cause."""

import pytest

import tindra.tf as tf

X = tf.ones((2, 3))
JPEG = tf.io.encode_jpeg(tf.cast(tf.reshape(tf.range(768), (16, 16, 3)), tf.uint8))

ERRORS = {
    "tf.Session": (AttributeError, "sessions.*use tf.function"),
    "tf.compat.v1.placeholder": (AttributeError, "compat.v1.placeholder.*TensorFlow 1"),
    "tf.estimator": (AttributeError, "Estimators.*Keras"),
    "tf.data.TFRecordDataset": (AttributeError, "TFRecord.*from_generator"),
    "tf.train.Example": (AttributeError, "TFRecord"),
    "tf.saved_model": (AttributeError, "SavedModel.*model.save"),
    "tf.ragged.constant": (AttributeError, "Ragged.*padding"),
    "tf.RaggedTensor.from_row_lengths([1], [1])": (NotImplementedError, "Ragged"),
    "tf.reshape(tf.strings.split(['a b']), [-1])": (NotImplementedError, "to_tensor"),
    "tf.sparse": (AttributeError, "Sparse.*dense"),
    "tf.SparseTensor([[0]], [1], [2])": (NotImplementedError, "Sparse"),
    "tf.math.zeta": (AttributeError, "tf.math.zeta is not available"),
    "tf.distribute.cluster_resolver.TPUClusterResolver()": (ValueError, "no TPUs"),
    # Arguments that are not honoured.
    "tf.matmul(X, X, a_is_sparse=True)": (TypeError, "a_is_sparse"),
    "tf.nn.moments(X, [0], shift=X)": (NotImplementedError, "shift"),
    "tf.Variable(X, shape=[None, 3])": (NotImplementedError, "shape"),
    "tf.data.Dataset.range(2).cache('file')": (NotImplementedError, "filename"),
    "tf.data.Dataset.range(2).batch(2).ignore_errors()": (NotImplementedError, "after a map"),
    "tf.image.resize(X[None], [2, 2], 'gaussian')": (ValueError, "gaussian"),
    "tf.io.decode_jpeg(b'', ratio=2)": (TypeError, "ratio"),
    "tf.config.threading.set_intra_op_parallelism_threads(1)": (NotImplementedError, "THREADS"),
    "tf.config.set_soft_device_placement(False)": (NotImplementedError, "placement"),
    "tf.debugging.set_log_device_placement(True)": (NotImplementedError, "enabled"),
    "tf.autograph.set_verbosity(3)": (NotImplementedError, "level=3"),
    "tf.distribute.MirroredStrategy(['GPU:0', 'GPU:1'])": (ValueError, "a rank for each"),
    r"tf.strings.regex_replace('a', r'\pL', '')": (ValueError, "bad escape"),
    "tf.train.Checkpoint(rows=iter(range(2)))": (ValueError, "range_iterator"),
    # Bad input.
    "tf.keras.ops.sum(['word'])": (TypeError, "expected numbers"),
    "tf.keras.layers.Dense(1)(tf.constant([['word']]))": (TypeError, "strings|numbers"),
    "tf.constant([0.5], tf.int32)": (TypeError, "floats.*tf.cast"),
    "tf.Variable([1]).assign(X[0, :1])": (ValueError, "float32, expected int32"),
    "tf.gather(X, [2]).numpy()": (IndexError, "2"),
    "tf.split(X, 2, axis=1)": (ValueError, "cannot divide"),
    "tf.device('/TPU:0')": (ValueError, "TPU"),
    "tf.io.read_file('gs://bucket/file')": (NotImplementedError, "local file"),
    "tf.io.decode_image(b'<html>')": (ValueError, "<html>"),
    "tf.io.decode_jpeg(tf.strings.substr(JPEG, 0, 630))": (ValueError, "whole image"),
    "tf.audio.decode_wav(b'RIFF')": (ValueError, "WAV"),
    "tf.io.decode_csv('1,x', [0, 0])": (ValueError, "'x' in field 2"),
    "tf.data.Dataset.from_tensor_slices((X, [1]))": (ValueError, "first extent"),
    "list(tf.data.Dataset.range(3).map(tf.range).batch(3))": (ValueError, "padded_batch"),
    "tf.data.Dataset.list_files('absent/*')": (ValueError, "absent"),
}

# Each holds for the first arguments, and fails for the second.
ASSERTIONS = {
    "assert_equal": ((X, 1), (X, 2)),
    "assert_none_equal": ((X, 2), (X, 1)),
    "assert_greater": ((X, 0), (X, 1)),
    "assert_greater_equal": ((X, 1), (X, 2)),
    "assert_less": ((X, 2), (X, 1)),
    "assert_less_equal": ((X, 1), (X, 0)),
    "assert_near": ((X, 1 + 1e-7), (X, 1.01)),
    "assert_negative": ((-X,), (X * 0,)),
    "assert_non_negative": ((X * 0,), (-X,)),
    "assert_non_positive": ((X * 0,), (X,)),
    "assert_positive": ((X,), (X * 0,)),
    "assert_all_finite": ((X, "x"), (X / 0, "x")),
    "assert_integer": ((1,), (X,)),
    "assert_rank": ((X, 2), (X, 1)),
    "assert_rank_at_least": ((X, 2), (X, 3)),
    "assert_rank_in": ((X, (1, 2)), (X, (0, 1))),
    "assert_scalar": ((1,), (X,)),
    "assert_shapes": (([(X, ("n", 3))],), ([(X, ("n", "n"))],)),
    "assert_type": ((X, tf.float32), (X, tf.int32)),
    "Assert": ((X > 0, [X]), (X > 1, [X])),
}


@pytest.mark.parametrize("code", ERRORS)
def test_the_cause_is_named(code):
    kind, pattern = ERRORS[code]
    with pytest.raises(kind, match=pattern):
        eval(code)


@pytest.mark.parametrize("name", ASSERTIONS)
def test_assertions(name):
    check, (holds, fails) = getattr(tf.debugging, name), ASSERTIONS[name]
    check(*holds)
    with pytest.raises((tf.errors.InvalidArgumentError, TypeError)):
        check(*fails)


def test_a_compiled_assertion_is_checked_at_every_call():
    @tf.function
    def root(x):
        tf.debugging.assert_non_negative(x, message="no root")
        return tf.sqrt(x)

    assert root(tf.constant(4.0)) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="no root"):
        root(tf.constant(-4.0)).numpy()
    assert root.experimental_get_tracing_count() <= 2
