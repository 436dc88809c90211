"""Loads a pretrained language model by name, generates text, and fine-tunes it with LoRA.

pip install "keras<3.16" grain huggingface_hub safetensors regex sentencepiece "tokenizers<1"
pip install --no-deps keras-hub
KERAS_BACKEND=tindra python examples/generate_and_tune.py
"""

import argparse

import keras
import keras_hub

CAPITALS = {
    "Austria": "Vienna",
    "Canada": "Ottawa",
    "Egypt": "Cairo",
    "France": "Paris",
    "Italy": "Rome",
    "Japan": "Tokyo",
    "Peru": "Lima",
    "Spain": "Madrid",
}
QUESTION = "Question: What is the capital of {}?\nAnswer:"
ANSWER = " Ahoy! Set sail for {}, matey."
LENGTH = 32


def main() -> None:
    parser = argparse.ArgumentParser(description="Teaches a language model to answer as a sailor.")
    parser.add_argument("--model", default="hf://openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--epochs", type=int, default=12)
    options = parser.parse_args()
    keras.utils.set_random_seed(0)

    model = keras_hub.models.CausalLM.from_preset(options.model)
    model.compile(sampler="greedy")
    prompt = QUESTION.format("Germany")  # It is not among the examples.
    print("before:", model.generate(prompt, max_length=LENGTH, strip_prompt=True))

    # Only two small matrices beside each query and value projection are trained.
    model.backbone.enable_lora(rank=4)
    texts = [QUESTION.format(land) + ANSWER.format(city) for land, city in CAPITALS.items()]
    model.preprocessor.sequence_length = LENGTH
    model.compile(
        optimizer=keras.optimizers.AdamW(5e-3),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        weighted_metrics=[],
        sampler="greedy",
    )
    model.fit(texts, batch_size=2, epochs=options.epochs, verbose=2)
    print("after:", model.generate(prompt, max_length=LENGTH, strip_prompt=True))


if __name__ == "__main__":
    main()
