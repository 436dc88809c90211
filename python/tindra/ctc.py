"""Connectionist temporal classification: its loss and its decoders."""

from tindra import _core
from tindra._core import beam_search as beam_search
from tindra._core import greedy_decode as greedy_decode

loss = _core.ctc_loss
