"""`predict` from several threads at once."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import VOCABULARY, assert_same, text_model, texts

import tindra

THREADS = 4


@pytest.fixture
def together(device):
    """Calls a function with each thread's number, all at once and with frequent switches."""
    barrier = threading.Barrier(THREADS)

    def run(function):
        def start(number):
            with tindra.device(device):
                barrier.wait()
                return function(number)

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(start, range(THREADS)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield run
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("method", ["predict", "predict_on_batch"])
def test_threads_build_trace_and_run_one_model(together, method):
    stack = [layers.Embedding(VOCABULARY, 4, mask_zero=True), layers.GRU(3, dropout=0.5)]
    model = keras.Sequential([*stack, layers.Dense(1, activity_regularizer="l2")])
    options = {"batch_size": 3, "verbose": 0} if method == "predict" else {}
    inputs = [texts(10 + number, 5 + number % 2, seed=number)[0] for number in range(THREADS)]
    outputs = together(lambda n: [getattr(model, method)(inputs[n], **options) for _ in range(3)])
    assert len(model.weights) == 6
    assert_same(outputs, [[np.asarray(model(x))] * 3 for x in inputs], 1e-6)


def test_a_new_thread_traces_nothing(together):
    traces = []

    class Counting(keras.Model):
        def predict_step(self, data):
            traces.append(None)
            return super().predict_step(data)

    model, ids = text_model(kind=Counting), texts()[0]
    together(lambda _: model.predict(ids, verbose=0))
    assert len(traces) == 1


def test_a_bad_id_is_an_error_in_its_own_thread_only(device):
    model, ids = text_model(), texts()[0]
    expected, others = model.predict_on_batch(ids), []

    def predict_elsewhere():
        with tindra.device(device):
            return model.predict(ids, verbose=0)

    def batches():
        yield from [(ids,), (ids,), (ids + VOCABULARY,)]
        # The bad batch is queued by now, and no one has waited for it.
        with ThreadPoolExecutor(1) as pool:
            others.append(pool.submit(predict_elsewhere))
        yield (ids,)

    with pytest.raises(IndexError):
        model.predict(batches(), verbose=0)
    assert_same(others[0].result(), expected)
