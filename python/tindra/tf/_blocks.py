"""Operations that move blocks of the spatial axes to the batch or to the channels, and back."""

from typing import Any

import tindra
from tindra import Array
from tindra.tf._tensors import host, ints, op, tensor
from tindra.tf._windows import patches


@op
def required_space_to_batch_paddings(input_shape: Any, block_shape: Any) -> tuple[Array, Array]:
    """The paddings that make `input_shape` a multiple of `block_shape`, and the crops to
    undo them.
    """
    pairs = zip(ints(input_shape), ints(block_shape), strict=True)
    widths = tindra.asarray([[0, -extent % block] for extent, block in pairs])
    return widths, widths


@op
def space_to_batch(input: Any, block_shape: Any, paddings: Any) -> Array:
    """Moves the blocks of `block_shape` into the batch, after adding `paddings` to `input`."""
    x, blocks = tensor(input), ints(block_shape)
    count, rest = len(blocks), x.shape[len(blocks) + 1 :]
    x = tindra.pad(x, [(0, 0), *host(paddings).tolist(), *[(0, 0)] * len(rest)])
    coarse = [n // block for n, block in zip(x.shape[1:], blocks, strict=False)]
    x = x.reshape(len(x), *[n for pair in zip(coarse, blocks, strict=True) for n in pair], *rest)
    return tindra.moveaxis(x, range(2, 2 * count + 1, 2), range(count)).reshape(-1, *coarse, *rest)


space_to_batch_nd = space_to_batch


@op
def batch_to_space(input: Any, block_shape: Any, crops: Any) -> Array:
    """Moves blocks of `block_shape` out of the batch of `input`, and then removes `crops`."""
    x, margins, blocks = tensor(input), host(crops).tolist(), ints(block_shape)
    count = len(margins)
    blocks = blocks * count if len(blocks) == 1 else blocks
    fine = [n * block for n, block in zip(x.shape[1:], blocks, strict=False)]
    parts = x.reshape(*blocks, -1, *x.shape[1:])
    joined = tindra.moveaxis(parts, range(count), range(2, 2 * count + 1, 2))
    kept = [slice(before, n - after) for n, (before, after) in zip(fine, margins, strict=True)]
    return joined.reshape(-1, *fine, *x.shape[count + 1 :])[:, *kept]


@op
def extract_volume_patches(input: Any, ksizes: Any, strides: Any, padding: str) -> Array:
    """The 3D windows of `input` along the last axis, by `ksizes`, `strides` and `padding`."""
    return patches(input, ksizes, strides, 1, padding)
