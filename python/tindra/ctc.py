"""Connectionist temporal classification: its loss and its decoders."""

from tindra._core import beam_search, greedy_decode
from tindra._core import ctc_loss as loss

__all__ = ["beam_search", "greedy_decode", "loss"]
