"""The networks of keras_networks.py in plain PyTorch. Each takes the same batch and gives logits.

They have Keras's shapes, but for two habits of PyTorch's: a convolution before a batch
normalisation has no bias, which the normalisation would cancel, and an LSTM has two.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from workloads import Images, Series, Tokens


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, branch: Any, shortcut: Any = None) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = nn.Identity() if shortcut is None else shortcut

    def forward(self, x: Any) -> Any:
        return self.branch(x) + self.shortcut(x)


class Apply(nn.Module):  # type: ignore[misc]
    """A function with no weights, as a layer."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Any) -> Any:
        return self.function(x)


def _channels_first() -> Any:
    """Only a view, so the channels stay last in memory."""
    return Apply(lambda x: x.permute(0, 3, 1, 2))


def _normed(inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _classifier(body: list[Any], channels: int, classes: int) -> Any:
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)
    return nn.Sequential(_channels_first(), *body, *head)


def _resnet50(classes: int) -> Any:
    """Keras strides in a block's first convolution. torchvision's does more work, in the second."""
    body = [_normed(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for width, blocks, first_stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            stride = 1 if block else first_stride
            branch = nn.Sequential(
                _normed(channels, width, 1, stride),
                nn.ReLU(inplace=True),
                _normed(width, width, 3),
                nn.ReLU(inplace=True),
                _normed(width, 4 * width),
            )
            shortcut = None if block else _normed(channels, 4 * width, 1, stride)
            body += [Residual(branch, shortcut), nn.ReLU(inplace=True)]
            channels = 4 * width
    return _classifier(body, channels, classes)


def _mobilenet(classes: int) -> Any:
    body = [_normed(3, 32, 3, 2), nn.ReLU6(inplace=True)]
    channels = 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for stage, (width, blocks, first_stride) in enumerate(stages):
        for block in range(blocks):
            inner = 6 * channels if stage else channels
            expansion = [_normed(channels, inner), nn.ReLU6(inplace=True)] if stage else []
            branch = nn.Sequential(
                *expansion,
                _normed(inner, inner, 3, 1 if block else first_stride, groups=inner),
                nn.ReLU6(inplace=True),
                _normed(inner, width),
            )
            body.append(Residual(branch) if block else branch)
            channels = width
    return _classifier([*body, _normed(channels, 1280), nn.ReLU6(inplace=True)], 1280, classes)


class SelfAttention(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int, dropout: float, is_causal: bool) -> None:
        super().__init__()
        self.heads, self.dropout, self.is_causal = heads, dropout, is_causal
        self.inward = nn.Linear(width, 3 * width)
        self.outward = nn.Linear(width, width)

    def forward(self, x: Any) -> Any:
        parts = self.inward(x).chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = functional.scaled_dot_product_attention(
            query, key, value, dropout_p=self.dropout, is_causal=self.is_causal
        )
        return self.outward(attended.transpose(1, 2).flatten(2))


class PreNormBlocks(nn.Module):  # type: ignore[misc]
    """Six blocks, with learnt positions before them and a norm after."""

    def __init__(
        self, length: int, width: int, heads: int, dropout: float, is_causal: bool
    ) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.empty(length, width).uniform_(-0.05, 0.05))
        self.blocks = nn.Sequential()
        for _ in range(6):
            attention = SelfAttention(width, heads, dropout, is_causal)
            mixing = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            self.blocks.append(Residual(nn.Sequential(nn.LayerNorm(width), attention)))
            self.blocks.append(Residual(nn.Sequential(nn.LayerNorm(width), *mixing)))
        self.blocks.append(nn.LayerNorm(width))

    def forward(self, x: Any) -> Any:
        return self.blocks(x + self.positions)


def _vit(workload: Images) -> Any:
    patches = (workload.shape[0] // 16) * (workload.shape[1] // 16)
    return nn.Sequential(
        _channels_first(),
        nn.Conv2d(3, 384, 16, 16),
        Apply(lambda x: x.flatten(2).transpose(1, 2)),
        PreNormBlocks(patches, 384, 6, 0.1, is_causal=False),
        Apply(lambda x: x.mean(dim=1)),
        nn.Linear(384, workload.classes),
    )


def embedding(vocabulary: int, width: int) -> Any:
    layer = nn.Embedding(vocabulary, width)
    nn.init.uniform_(layer.weight, -0.05, 0.05)  # As in Keras.
    return layer


def _gpt(workload: Tokens) -> Any:
    return nn.Sequential(
        embedding(workload.vocabulary, 768),
        PreNormBlocks(workload.length, 768, 12, 0.0, is_causal=True),
        nn.Linear(768, workload.classes),
    )


def _tagger(workload: Tokens) -> Any:
    return nn.Sequential(
        Apply(lambda ids: ids.T),  # cuDNN wants the steps first.
        embedding(workload.vocabulary, 300),
        nn.LSTM(300, 400, num_layers=2, bidirectional=True),
        Apply(lambda outputs: outputs[0]),
        nn.Linear(800, workload.classes),
        Apply(lambda logits: logits.transpose(0, 1)),
    )


def _forecast(workload: Series) -> Any:
    return nn.Sequential(
        nn.LSTM(workload.shape[-1], workload.units, batch_first=True),
        Apply(lambda outputs: outputs[1][0][0]),  # The last hidden state.
        nn.Linear(workload.units, 1),
    )


def network(workload: Images | Tokens | Series) -> Any:
    if isinstance(workload, Series):
        return _forecast(workload)
    if isinstance(workload, Tokens):
        return _gpt(workload) if workload.network == "gpt" else _tagger(workload)
    if workload.network == "vit":
        model = _vit(workload)
    else:
        model = (_resnet50 if workload.network == "resnet50" else _mobilenet)(workload.classes)
    return model.to(memory_format=torch.channels_last)
