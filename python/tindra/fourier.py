"""Fourier transforms and frames, along the last axis. Complex numbers are two real arrays."""

from tindra._core import fft as fft
from tindra._core import frame as frame
from tindra._core import ifft as ifft
from tindra._core import irfft as irfft
from tindra._core import istft as istft
from tindra._core import kaiser as kaiser
from tindra._core import overlap_add as overlap_add
from tindra._core import rfft as rfft
from tindra._core import stft as stft
from tindra._core import window as window
