"""The name of GPT-2 leads to a tiny local preset with random weights, so nothing is downloaded."""

from keras_hub import models
from keras_hub.src.tokenizers.byte_pair_tokenizer import bytes_to_unicode
from keras_hub.src.utils.preset_utils import BUILTIN_PRESETS

tokens = [*bytes_to_unicode()[1], "th", "<|endoftext|>"]
tokenizer = models.GPT2Tokenizer({token: i for i, token in enumerate(tokens)}, ["t h"])
backbone = models.GPT2Backbone(
    len(tokens), num_layers=1, num_heads=2, hidden_dim=16, intermediate_dim=32
)
models.GPT2CausalLM(backbone, models.GPT2CausalLMPreprocessor(tokenizer)).save_to_preset("tiny")
BUILTIN_PRESETS["hf://openai-community/gpt2"] = {"kaggle_handle": "tiny"}
