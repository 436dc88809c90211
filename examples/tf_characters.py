"""A TensorFlow program that learns a text one character at a time, and then continues it.

python -m tindra examples/tf_characters.py [TEXT_FILE]
"""

import argparse
import calendar
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.keras import layers

LENGTH = 32


def dates() -> str:
    """A text whose rules a small model can learn in seconds."""
    days = calendar.Calendar().itermonthdates
    return "".join(f"{day:%A, %d %B}\n" for month in range(1, 13) for day in days(2001, month)) * 3


class Writer(tf.keras.Model):  # type: ignore[misc]
    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embedding = layers.Embedding(characters, 16)
        self.gru = layers.GRU(64, return_sequences=True, return_state=True)
        self.scores = layers.Dense(characters)

    def call(self, ids: Any, state: Any = None, return_state: bool = False) -> Any:
        outputs, state = self.gru(self.embedding(ids), initial_state=state)
        return (self.scores(outputs), state) if return_state else self.scores(outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="UTF-8 text; by default, some dates")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    text = arguments.file.read_text(encoding="utf-8-sig") if arguments.file else dates()
    if len(text) <= LENGTH:
        parser.error(f"the text has {len(text)} characters, expected more than {LENGTH}")

    tf.keras.utils.set_random_seed(0)
    to_ids = layers.StringLookup(vocabulary=sorted(set(text)))
    to_characters = layers.StringLookup(vocabulary=to_ids.get_vocabulary(), invert=True)
    ids = to_ids(tf.strings.unicode_split(text, "UTF-8"))
    rows = tf.data.Dataset.from_tensor_slices(ids).batch(LENGTH + 1, drop_remainder=True)
    batches = rows.map(lambda row: (row[:-1], row[1:])).cache().shuffle(10_000).batch(32)

    model = Writer(to_ids.vocabulary_size())
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(tf.keras.optimizers.Adam(0.01), loss)
    history = model.fit(batches, epochs=arguments.epochs, verbose=2)
    print(f"final loss: {history.history['loss'][-1]:.4f}")

    @tf.function  # type: ignore[untyped-decorator]
    def draw(previous: Any, state: Any) -> Any:
        logits, state = model(previous, state, return_state=True)
        return tf.random.categorical(2 * logits[:, -1], 1), state

    pieces, state = [ids[tf.newaxis, :LENGTH]], None
    for _ in range(200):
        piece, state = draw(pieces[-1], state)
        pieces.append(piece)
    print(tf.strings.reduce_join(to_characters(tf.concat(pieces, axis=1))).numpy().decode())


if __name__ == "__main__":
    main()
