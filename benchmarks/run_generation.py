"""Times KerasHub's greedy `generate` on Tindra and on JAX, and compares their tokens.

A workload is a model, alone or with a type for its weights, as in `gpt2:int8`.
The time of a token is that of the whole call, prompt included, over the number of new tokens.
"""

import argparse
import os
import sys
import warnings
from functools import partial
from typing import Any

import numpy as np

from alternating import Call, alternate, serve

PRETRAINED = {
    "gpt2": "hf://openai-community/gpt2",
    "smollm2": "hf://HuggingFaceTB/SmolLM2-135M-Instruct",
}
RANDOM = ["decode-gpt2", "decode-llama"]
QUANTISED = ["int8", "int4"]
TYPES = ["float32", "float16", "bfloat16", *QUANTISED]
ON_CPU = [f"{model}{kind}" for model in PRETRAINED for kind in ("", ":int8", ":int4")]
TEXT = "The history of the city begins with a bridge, which merchants built across the river. "


def load(name: str, dtype: str | None) -> Any:
    from keras_hub import models

    if name in PRETRAINED:
        return models.CausalLM.from_preset(PRETRAINED[name], dtype=dtype)
    if name == "decode-gpt2":
        return models.GPT2CausalLM(
            models.GPT2Backbone(50257, 12, 12, 768, 3072, max_sequence_length=4096, dtype=dtype)
        )
    return models.LlamaCausalLM(
        models.LlamaBackbone(128256, 16, 32, 2048, 8192, 8, dtype=dtype or "bfloat16")
    )


def prepare(options: argparse.Namespace, workload: str) -> Call:
    import keras

    keras.utils.set_random_seed(0)
    name, _, kind = workload.partition(":")
    model = load(name, None if kind in QUANTISED else kind or None)
    if kind in QUANTISED:
        with warnings.catch_warnings(action="ignore"):  # Of each layer that has no weights.
            model.backbone.quantize(kind)
    words = model.preprocessor.tokenizer(TEXT) if model.preprocessor else np.arange(1, 1000)
    model.preprocessor = None
    model.compile(sampler="greedy")
    shape = options.batch, options.prompt + options.tokens
    given = np.broadcast_to(np.arange(shape[1]) < options.prompt, shape).copy()
    ids = np.resize(keras.ops.convert_to_numpy(words), shape).astype("int32") * given
    inputs = {"token_ids": ids, "padding_mask": given}

    def call() -> Any:
        return model.generate(inputs, stop_token_ids=None)["token_ids"].tolist()

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join([*PRETRAINED, *RANDOM])}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer-python", help="a Python that has JAX; without it, no peer runs")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--prompt", type=int, default=32, help="how many tokens are given")
    parser.add_argument("--tokens", type=int, default=64, help="how many are generated")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        os.environ["KERAS_BACKEND"] = options.serve
        return serve(partial(prepare, options))
    names = options.workloads or (ON_CPU if options.device == "cpu" else RANDOM)
    for model, _, kind in (name.partition(":") for name in names):
        if model not in [*PRETRAINED, *RANDOM] or kind not in ["", *TYPES]:
            parser.error(f"received the model {model!r} and the type {kind!r}, expected known ones")
    commands = {
        engine: [python, __file__, *sys.argv[1:], "--serve", engine]
        for engine, python in [("tindra", sys.executable), ("jax", options.peer_python)]
        if python
    }
    print(f"{'Workload':<22}{'Tindra, ms a token':>20}{'JAX':>10}{'Speed-up':>10}  Same tokens")
    for name, best in alternate(commands, names, options.device, options.rounds):
        times = [1e3 * timing.seconds / options.tokens for timing in best.values()]
        line = f"{name:<22}{times[0]:>20.3f}"
        if "jax" in best:
            same = "yes" if best["tindra"].result == best["jax"].result else "no"
            # Each backend draws other random weights.
            line += f"{times[1]:>10.3f}{times[1] / times[0]:>10.2f}  "
            line += same if name.partition(":")[0] in PRETRAINED else ""
        print(line, flush=True)
    return None


if __name__ == "__main__":
    main()
