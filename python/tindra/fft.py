"""The array API standard's Fourier transforms, of complex arrays."""

from tindra._core import fft_fft as fft
from tindra._core import fft_fftfreq as fftfreq
from tindra._core import fft_fftn as fftn
from tindra._core import fft_fftshift as fftshift
from tindra._core import fft_hfft as hfft
from tindra._core import fft_ifft as ifft
from tindra._core import fft_ifftn as ifftn
from tindra._core import fft_ifftshift as ifftshift
from tindra._core import fft_ihfft as ihfft
from tindra._core import fft_irfft as irfft
from tindra._core import fft_irfftn as irfftn
from tindra._core import fft_rfft as rfft
from tindra._core import fft_rfftfreq as rfftfreq
from tindra._core import fft_rfftn as rfftn

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]
