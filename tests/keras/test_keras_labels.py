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
    "binary iou": lambda y: metrics.BinaryIoU()(y, SCORES[0]),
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

    # A loss narrows its labels as it does its scores.
    is_loss = use in ("fit", "loss", "generalized", "circle")
    for bad in BAD.values() if is_loss else [*BAD.values(), np.array([1, 1 + 1e-9, 0])]:
        with pytest.raises((IndexError, ValueError), match="whole numbers"):
            outcome(bad)
    assert_same(outcome(np.array([1.0, 1.0, 0.0])), outcome(np.array([1, 1, 0])))


@pytest.mark.parametrize("weights", [None, np.array([1.0, 2.0, 0.5])], ids=["plain", "weighted"])
@pytest.mark.parametrize("class_id", [None, 1])
def test_a_soft_label_is_a_positive_and_a_negative_in_shares(weights, class_id):
    y = np.array([[0.05, 0.95, 1], [0, 0.3, 0.6], [0.5, 0.8, 0.25]])
    w = np.ones((3, 1)) if weights is None else weights[:, None]
    taken = slice(None) if class_id is None else [class_id]
    positive, negative, scores = (w * y)[:, taken], (w * (1 - y))[:, taken], SCORES[:, taken]
    hits = positive[scores > 0.4].sum()
    precision = hits / (positive + negative)[scores > 0.4].sum()
    assert_same(metrics.Precision(0.4, class_id=class_id)(y, SCORES, weights), precision, 1e-6)
    recall = metrics.Recall(0.4, class_id=class_id)(y, SCORES, weights)
    assert_same(recall, hits / positive.sum(), 1e-6)
    if class_id is None:
        wins = (1 + np.sign(scores.reshape(-1, 1) - scores.ravel())) / 2
        area = positive.ravel() @ wins @ negative.ravel() / positive.sum() / negative.sum()
        assert_same(metrics.AUC()(y, SCORES, weights), area, 1e-6)


def test_soft_labels_train_beside_metrics_that_count():
    model = keras.Sequential([keras.Input((3,)), layers.Dense(1, "sigmoid")])
    model.compile("sgd", "binary_crossentropy", metrics=["AUC", metrics.TruePositives(0.0)])
    logs = model.train_on_batch(SCORES, np.array([0.05, 0.95, 0.5]), return_dict=True)
    assert logs["true_positives"] == pytest.approx(1.5)


@pytest.mark.parametrize("bad", [np.nan, -1, 2, 1.5])
def test_a_binary_label_is_from_0_to_1(bad):
    for metric in metrics.AUC(), metrics.Recall():
        with pytest.raises(IndexError, match="from 0 to 1"):
            float(metric(np.array([1, bad, 0]), SCORES[0]))


def test_a_one_hot_label_is_never_nan():
    y = np.array([[1, 0, 0], [np.nan] * 3, [0, 1, 0]])
    kinds = metrics.CategoricalAccuracy, metrics.TopKCategoricalAccuracy, metrics.OneHotMeanIoU
    made = [kinds[0](), kinds[1](1), kinds[2](3)]
    for metric in made:
        assert float(metric(y, SCORES, np.array([1, 0, 1]))) == pytest.approx(1)
    for metric in *made, metrics.categorical_accuracy:
        with pytest.raises(IndexError, match="NaN"):
            np.asarray(metric(y, SCORES))


@pytest.mark.parametrize("way", ["predict", "predict_on_batch", "__call__"])
def test_float64_ids_are_not_rounded_to_float32(way):
    use = getattr(keras.Sequential([keras.Input((2,), dtype="int32"), layers.Identity()]), way)
    assert use(np.array([[2.0**24 + 1, 1]])).tolist() == [[2**24 + 1, 1]]
    with pytest.raises(IndexError, match="whole numbers"):
        use(np.array([[9000000.5, 1]])).tolist()
    table = pytest.importorskip("pandas").DataFrame({"id": [2**24 + 1], "share": [1.0]})
    assert use(table).tolist() == [[2**24 + 1, 1]]


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "bfloat16", ">f8"])
def test_class_weights_of_labels_and_of_one_hot_rows(dtype):
    weigh = keras.src.trainers.data_adapters.data_adapter_utils.class_weight_to_sample_weights
    labels, by_class = np.array([2, 0, 1, 2]), {"2": 0.5, 0: 3, -1: 7, 9: np.inf}
    for y in labels, labels[:, None], np.eye(3)[:, labels].T:
        assert weigh(y.astype(dtype), by_class).tolist() == [0.5, 3, 1, 0.5]
    assert weigh(labels - 1, by_class).tolist() == [1, 7, 3, 1]
    with pytest.raises(ValueError, match="one class for each row"):
        weigh(np.zeros((4, 5, 3), dtype), by_class)
    with pytest.raises(ValueError, match="whole numbers"):
        weigh(np.array([[1, 0], [0, np.nan]]), by_class)


def test_class_weights_round_no_label_of_a_tensorflow_dataset():
    tf = pytest.importorskip("tensorflow")

    def loss(y):
        keras.utils.set_random_seed(0)
        return weighing(tf.data.Dataset.from_tensors((SCORES, y[:, None])))

    with pytest.raises(ValueError, match="whole numbers"):
        loss(BAD["fraction"])
    keras.utils.set_random_seed(0)
    assert_same(weighing(SCORES, np.ones((3, 1))), loss(np.ones(3)), 1e-6)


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


@pytest.mark.parametrize(("ignored", "in_lambda"), [(-100, False), (-1, True), (255, False)])
def test_an_ignored_class_is_a_miss_that_costs_nothing(ignored, in_lambda):
    model = keras.Sequential([keras.Input((3,)), layers.Identity()])
    scores = [
        "accuracy",
        metrics.SparseTopKCategoricalAccuracy(3),
        "sparse_categorical_crossentropy",
        metrics.MeanIoU(3, ignore_class=ignored, sparse_y_pred=False),
    ]
    loss = losses.SparseCategoricalCrossentropy(ignore_class=ignored)
    if in_lambda:
        loss = lambda y, p: losses.sparse_categorical_crossentropy(y, p, ignore_class=ignored)  # noqa: E731
    model.compile("sgd", loss, metrics=scores)
    total = -np.log(0.6 * 0.7)
    results = model.test_on_batch(SCORES, np.array([ignored, 2, 1]))
    assert_same(results, [total / 2, 2 / 3, 2 / 3, total / 3, 1.0], 1e-6)
    with pytest.raises(IndexError, match=r"\b7\b"):
        model.test_on_batch(SCORES, np.array([7, 2, 1]))


class Lookup(keras.Model):
    def __init__(self, stack):
        super().__init__()
        (self.embedding,) = stack

    def call(self, x):
        return self.embedding(x[:])


@pytest.mark.parametrize("kind", [keras.Sequential, Lookup])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_mixed_precision_rounds_no_id(dtype, kind):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = kind([layers.Embedding(300, 1)])
        model(np.zeros(1, dtype))
    finally:
        keras.config.set_dtype_policy("float32")
    model.set_weights([np.arange(300)[:, None] % 2])
    assert model.predict_on_batch(np.array([256, 257], dtype)).tolist() == [[0], [1]]


def test_an_id_that_16_bits_may_have_rounded_is_refused():
    embedding = layers.Embedding(300, 1)
    assert_same(embedding(ops.cast([255], "bfloat16")), embedding(np.array([255])))
    with pytest.raises(IndexError, match="below 256"):
        embedding(ops.cast([257], "bfloat16")).tolist()


def test_16_bit_scores_round_no_label():
    scores = ops.one_hot([256, 257], 300, dtype="bfloat16")
    assert float(metrics.SparseCategoricalAccuracy()(np.array([257, 257]), scores)) == 0.5
