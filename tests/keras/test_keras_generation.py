"""KerasHub's `generate`, compiled, against KerasHub's own Python loop. It needs Keras 3.15."""

import os

import pytest
from keras_support import run_code

MODELS = """
import warnings
import keras, keras_hub, numpy as np, tindra
from keras_hub import models, samplers
warnings.filterwarnings("error", "The model's step")
keras.utils.set_random_seed(0)
SIZES = dict(vocabulary_size=50, num_layers=2, hidden_dim=16, intermediate_dim=32)

def prompt(*lengths, prefix=""):
    mask = np.arange(12) < np.array(lengths)[:, None]
    ids = np.random.default_rng(0).integers(1, 50, mask.shape, dtype="int32") * mask
    return {prefix + "token_ids": ids, prefix + "padding_mask": mask}

def spread(model):
    for weight in model.weights:
        weight.assign(keras.random.normal(weight.shape, stddev=0.5))
    return model

def gpt():
    backbone = models.GPT2Backbone(num_heads=2, max_sequence_length=12, **SIZES)
    return spread(models.GPT2CausalLM(backbone))

def generate(model, inputs, stop=None):
    return [value.tolist() for value in model.generate(inputs, stop_token_ids=stop).values()]

def eagerly(model, inputs, stop=None):
    return [value.numpy().tolist() for value in model.generate_step(inputs, stop).values()]
"""


@pytest.fixture
def run(tmp_path):
    folders = [os.environ.get(f"TINDRA_TEST_{name}") for name in ("OLDER_KERAS", "KERAS_HUB")]
    if not all(folders):
        pytest.skip("TINDRA_TEST_OLDER_KERAS and TINDRA_TEST_KERAS_HUB do not both name a folder")
    path = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    return lambda code: run_code(tmp_path, MODELS + code, PYTHONPATH=path, TINDRA_DEVICE="cpu")


def test_every_sampler_and_kind_of_model_gives_the_same_tokens(run):
    assert "done" in run("""
llama = spread(models.LlamaCausalLM(
    models.LlamaBackbone(num_query_heads=4, num_key_value_heads=2, **SIZES)))
bart = spread(models.BartSeq2SeqLM(
    models.BartBackbone(num_heads=2, max_sequence_length=12, **SIZES)))
pair = prompt(7, 9, prefix="encoder_") | prompt(2, 3, prefix="decoder_")
kinds = [
    samplers.GreedySampler,
    lambda: samplers.TopKSampler(seed=1),
    lambda: samplers.TopPSampler(p=0.8, seed=1),
    lambda: samplers.RandomSampler(seed=1),
    lambda: samplers.BeamSampler(num_beams=2),
    lambda: samplers.ContrastiveSampler(k=2),
]
for model, inputs, some in [(gpt(), prompt(3, 5), 6), (llama, prompt(4, 2), 2), (bart, pair, 2)]:
    for kind in kinds[:some]:
        results = []
        for method in (generate, eagerly):
            model.compile(sampler=kind())
            first = method(model, inputs)
            results.append([first, method(model, inputs, [first[0][0][7]])])
        assert results[0] == results[1], (model, model.sampler)
print("done")
""")


def test_it_is_traced_once_and_sees_what_changes(run):
    assert "done" in run("""
model, calls = gpt(), []
step = model.call_with_cache
def counted(*arguments):
    calls.append(tindra._core.is_tracing())
    return step(*arguments)
model.call_with_cache = counted
model.compile(sampler=samplers.TopKSampler(k=20, seed=1))
drawn = generate(model, prompt(3))
count = len(calls)
generate(model, prompt(8))
assert generate(model, prompt(3)) != drawn
assert len(calls) == count and all(calls)

model.sampler.k = 60
try:
    generate(model, prompt(3))
except ValueError:
    calls.clear()
model.sampler.k = 1
generate(model, prompt(3))
assert len(calls) == count and all(calls)

greedy = generate(model, prompt(3))
assert greedy == eagerly(model, prompt(3))
model.backbone.enable_lora(2, ["query", "value"])
assert greedy != generate(spread(model), prompt(3)) == eagerly(model, prompt(3))

calls.clear()
model.run_eagerly = True
generate(model, prompt(3))
assert len(calls) == 10 and not any(calls)
print("done")
""")


def test_a_sampler_of_ones_own_is_called_for_each_token(run):
    assert "done" in run("""
class Counting(samplers.Sampler):
    count = 0
    def get_next_token(self, probabilities):
        self.count += 1
        return keras.ops.full((1,), self.count, "int32")

model = gpt()
model.compile(sampler=Counting())
assert generate(model, prompt(3))[0][0][3:] == list(range(1, 10))
print("done")
""")


def test_a_step_that_reads_values_runs_eagerly_with_a_warning(run):
    assert "done" in run("""
model = gpt()
model.compile(sampler="greedy")
expected, step = eagerly(model, prompt(3)), model.generate_step
def reading(inputs, *, stop_token_ids):
    assert keras.ops.convert_to_numpy(inputs["padding_mask"]).sum() == 3
    return step(inputs, stop_token_ids)
model.generate_step = reading
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    assert generate(model, prompt(3)) == expected
assert any("runs eagerly" in str(each.message) for each in caught)
print("done")
""")


def test_the_loop_never_copies_its_cache(run):
    assert "done" in run(r"""
import math, re
sizes = SIZES | dict(hidden_dim=32)
for model in [
    models.GPT2CausalLM(models.GPT2Backbone(num_heads=4, max_sequence_length=12, **sizes)),
    models.LlamaCausalLM(models.LlamaBackbone(num_query_heads=4, num_key_value_heads=2, **sizes)),
]:
    model.compile(sampler="greedy")
    inputs = {name: tindra.asarray(x) for name, x in prompt(3, 5).items()}
    report = tindra.explain(lambda inputs: model.generate_step(inputs, [1]), inputs)
    loop = [line for line in report.split("Kernels")[1].splitlines() if "|" in line]
    assert sum("attention" in line for line in loop) == 2, report
    shapes = re.findall(r" to \w+\(([\d, ]+)\)", "".join(loop))
    largest = max(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)
    assert largest < 2 * 12 * 16, report  # The keys of one layer.
print("done")
""")


def test_fused_attention_gives_what_the_models_own_formulas_do(run):
    assert "done" in run("""
import sys
from unittest import mock
grouped = dict(num_query_heads=4, num_key_value_heads=2, **SIZES)
for backbone in [
    models.LlamaBackbone(**grouped),
    models.MistralBackbone(sliding_window=4, **grouped),
    models.QwenBackbone(**grouped),
    models.Phi3Backbone(**grouped),
    models.GPTNeoXBackbone(num_heads=2, **SIZES),
]:
    inputs, name = prompt(12, 7), "fused_attention_op_available"
    fused = spread(backbone)(inputs).numpy()
    assert "attention" in str(tindra.trace(backbone, inputs))
    homes = {sys.modules[type(layer).__module__] for layer in backbone._flatten_layers()}
    (home,) = [home for home in homes if name in vars(home)]
    with mock.patch.object(home, name, lambda: False):
        plain = backbone(inputs).numpy()
    given = inputs["padding_mask"]
    np.testing.assert_allclose(fused[given], plain[given], atol=1e-4)
print("done")
""")
