"""An id or a label is never taken for a number that it is not."""

import keras
import numpy as np
import pytest
from keras import layers, losses, metrics, ops
from keras_support import assert_same

pytestmark = pytest.mark.usefixtures("device")
SCORES = np.array([[0.5, 0.3, 0.2], [0.1, 0.3, 0.6], [0.2, 0.7, 0.1]], "float32")
BAD = {
    "nan": np.array([1, np.nan, 0]),
    "fraction": np.array([1, 0.5, 0]),
    "masked": np.ma.array([1, 1, 0], mask=[False, True, False]),
    "none": np.array([1, None, 0]),
}


def lookup(dtype):
    return keras.Sequential([keras.Input((), dtype=dtype), layers.Embedding(3, 2)])


def classifier(loss="sparse_categorical_crossentropy", **options):
    model = keras.Sequential([keras.Input((3,)), layers.Dense(3, "softmax")])
    model.compile("sgd", loss, **options)
    return model


class OneBatch(keras.utils.PyDataset):
    def __init__(self, y):
        super().__init__()
        self.y = y

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return SCORES, self.y


def weighing(*data):
    return classifier("mse").fit(*data, class_weight={1: 2.0}, verbose=0).history["loss"]


USES = {
    "embedding": lambda y: layers.Embedding(3, 2)(inputs=y),
    "float input": lambda y: lookup("float32").predict(y, verbose=0),
    "integer input": lambda y: lookup("int32").predict(y, verbose=0),
    "fit": lambda y: classifier().fit(SCORES, y, verbose=0).history["loss"],
    "loss": lambda y: losses.SparseCategoricalCrossentropy(ignore_class=-1)(y, SCORES),
    "generalized": lambda y: losses.CategoricalGeneralizedCrossEntropy()(y, SCORES),
    "circle": lambda y: losses.Circle()(y, SCORES),
    "ctc": lambda y: ops.ctc_loss(y[None], np.ones((1, 5, 3)), [3], [5], mask_index=2),
    "accuracy": lambda y: metrics.SparseCategoricalAccuracy()(y, SCORES),
    "top k": lambda y: metrics.sparse_top_k_categorical_accuracy(y, SCORES, 2),
    "in_top_k": lambda y: ops.in_top_k(y, SCORES, 2),
    "auc": lambda y: metrics.AUC()(y, SCORES[0]),
    "recall": lambda y: metrics.Recall()(y, SCORES[0]),
    "iou": lambda y: metrics.MeanIoU(3)(y, [0, 1, 2]),
    "class weights": lambda y: weighing(SCORES, y[:, None]),
    "dataset's class weights": lambda y: weighing(OneBatch(y[:, None])),
    "to_categorical": lambda y: keras.utils.to_categorical(y, 3),
}


@pytest.mark.parametrize("use", USES)
def test_only_whole_numbers_are_accepted(use):
    def outcome(y):
        keras.utils.set_random_seed(0)
        return np.asarray(USES[use](y))

    for bad in BAD.values():
        with pytest.raises((IndexError, ValueError), match="whole numbers"):
            outcome(bad)
    assert_same(outcome(np.array([1.0, 1.0, 0.0])), outcome(np.array([1, 1, 0])))


def test_a_bad_label_changes_no_weight():
    model = classifier()
    before = model.get_weights()
    with pytest.raises(IndexError, match="whole numbers"):
        model.train_on_batch(SCORES, BAD["fraction"])
    assert_same(model.get_weights(), before)


@pytest.mark.parametrize("name", BAD)
def test_what_names_no_class_is_encoded_as_zeros(name):
    assert ops.one_hot(BAD[name], 2).tolist() == [[0, 1], [0, 0], [1, 0]]


def test_a_label_with_no_weight_may_be_missing():
    assert float(metrics.Recall()(BAD["nan"], [0.9, 0.1, 0.1], sample_weight=[1, 0, 1])) == 1


def test_an_integer_input_does_not_wrap():
    with pytest.raises(IndexError, match="fit in uint8"):
        lookup("uint8").predict_on_batch(np.array([257]))


def test_a_cast_truncates_but_makes_no_number_of_a_masked_one():
    assert ops.cast(np.array([1.9, -1.9]), "int32").tolist() == [1, -1]
    assert ops.convert_to_tensor([1.9], "int32").tolist() == [1]
    with pytest.raises(ValueError, match="masked"):
        ops.cast(BAD["masked"], "int32")


@pytest.mark.parametrize("ignored", [-100, -1, 255])
def test_an_ignored_class_is_a_miss_that_costs_nothing(ignored):
    model = keras.Sequential([keras.Input((3,)), layers.Identity()])
    scores = [
        "accuracy",
        metrics.SparseTopKCategoricalAccuracy(3),
        "sparse_categorical_crossentropy",
        metrics.MeanIoU(3, ignore_class=ignored, sparse_y_pred=False),
    ]
    model.compile("sgd", losses.SparseCategoricalCrossentropy(ignore_class=ignored), metrics=scores)
    total = -np.log(0.6 * 0.7)
    results = model.test_on_batch(SCORES, np.array([ignored, 2, 1]))
    assert_same(results, [total / 2, 2 / 3, 2 / 3, total / 3, 1.0], 1e-6)
    with pytest.raises(IndexError, match=r"\b7\b"):
        model.test_on_batch(SCORES, np.array([7, 2, 1]))


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_mixed_precision_rounds_no_id(dtype):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = keras.Sequential([layers.Embedding(300, 1)])
        model.build((None,))
    finally:
        keras.config.set_dtype_policy("float32")
    model.set_weights([np.arange(300)[:, None] % 2])
    assert model.predict_on_batch(np.array([256, 257], dtype)).tolist() == [[0], [1]]


def test_16_bit_scores_round_no_label():
    scores = ops.one_hot([256, 257], 300, dtype="bfloat16")
    assert float(metrics.SparseCategoricalAccuracy()(np.array([257, 257]), scores)) == 0.5
