// `tindra.fft`, `tindra.fourier`, `tindra.image` and `tindra.ctc`.
#include "table.h"

namespace tindra::python::docstrings {
namespace {

constexpr Text kLength =
    "n: The length of the transform. The axis is first cut or padded with zeros to it.";
constexpr Text kRealLength =
    "n: The length of the result. By default it is `2 * (m - 1)`, for m elements of the argument.";
constexpr Text kFftLengths =
    "s: The length of the transform along each of `axes`, where -1 keeps the axis as it is.";
constexpr Text kFftAxes =
    "axes: The axes to transform. By default they are all, or as many of the last as `s` has "
    "lengths.";
constexpr Text kNorm =
    "norm: Which direction divides by the length. \"ortho\" divides both by its square root.";
constexpr Text kReal = "real: The real parts.";
constexpr Text kImag = "imag: The imaginary parts, in the same shape.";
constexpr Text kStride = "stride: The distance between the starts of frames.";
constexpr Text kAntialias =
    "antialias: Whether the filter widens as an axis shrinks, so that every element counts.";
constexpr Text kColours = "x: Colours, with three channels in the last axis.";
constexpr Text kLogits = "logits: An array of `(batch, steps, classes)`.";
constexpr Text kStepCounts =
    "lengths: How many steps of each row count. A length past the axis means all of it.";
constexpr Text kBlank = "blank: The class of the blank. A negative one counts from the end.";

}  // namespace

Table signals() {
  return {
      {"fft_fft",
       "The discrete Fourier transform along an axis.",
       {"x: A complex or real array.", kLength, kAxis, kNorm}},
      {"fft_ifft", "The inverse of `fft`.", {"x: A complex or real array.", kLength, kAxis, kNorm}},
      {"fft_rfft",
       "The first `n // 2 + 1` elements of the `fft` of a real signal, from which the rest follow.",
       {"x: A real array.", kLength, kAxis, kNorm}},
      {"fft_irfft",
       "The inverse of `rfft`, which is real.",
       {"x: Half of a spectrum.", kRealLength, kAxis, kNorm}},
      {"fft_hfft",
       "The `fft` of a Hermitian signal, which is real.",
       {"x: The first half of the signal.", kRealLength, kAxis, kNorm}},
      {"fft_ihfft", "The inverse of `hfft`.", {"x: A real array.", kLength, kAxis, kNorm}},
      {"fft_fftn",
       "The discrete Fourier transform along several axes.",
       {"x: A complex or real array.", kFftLengths, kFftAxes, kNorm}},
      {"fft_ifftn",
       "The inverse of `fftn`.",
       {"x: A complex or real array.", kFftLengths, kFftAxes, kNorm}},
      {"fft_rfftn",
       "`fftn` of a real array, which keeps half of the last of the axes.",
       {"x: A real array.", kFftLengths, kFftAxes, kNorm}},
      {"fft_irfftn",
       "The inverse of `rfftn`, which is real.",
       {"x: Half of a spectrum.", "s: The length of the result along each of `axes`.", kFftAxes,
        kNorm}},
      {"fft_fftfreq",
       "The frequency of each element of an `fft`.",
       {"n: The number of samples.", "d: The distance between them.", kFloatType, kDevice}},
      {"fft_rfftfreq",
       "The frequency of each element of an `rfft`.",
       {"n: The number of samples.", "d: The distance between them.", kFloatType, kDevice}},
      {"fft_fftshift",
       "Moves frequency 0 to the middle.",
       {"x: A spectrum.", "axes: The axes to shift. By default, all of them."}},
      {"fft_ifftshift",
       "Undoes `fftshift`.",
       {"x: A shifted spectrum.", "axes: The axes to shift. By default, all of them."}},
      {"fft",
       "The discrete Fourier transform along the last axis, as `(real, imag)`.",
       {kReal, kImag}},
      {"ifft",
       "The inverse of `fft`, which divides by the length, as `(real, imag)`.",
       {kReal, kImag}},
      {"rfft",
       "The first `n // 2 + 1` elements of the `fft` of a real signal, as `(real, imag)`.",
       {"x: Signals, along the last axis.", kLength}},
      {"irfft",
       "The inverse of `rfft`. It ignores the imaginary parts that a real signal cannot have.",
       {kReal, kImag, kRealLength}},
      {"frame",
       "Replaces the last axis by `(frames, length)`. Frames that would run past the end are left "
       "out.",
       {"x: Signals, along the last axis.", "length: The number of elements in a frame.", kStride}},
      {"overlap_add",
       "Adds up frames, each at its place. It is the transpose of `frame`.",
       {"frames: An array of `(..., frames, length)`.", kStride}},
      {"window",
       "A window function, as a vector.",
       {"kind: Its name.", "length: The number of points.",
        "periodic: Whether it is a window of one more point without its last, as a spectrogram "
        "wants. Otherwise it is symmetric.",
        kFloatType}},
      {"kaiser",
       "The symmetric Kaiser window.",
       {"length: The number of points.", "beta: The window narrows as this grows.", kFloatType}},
      {"stft",
       "The short-time Fourier transform: the `rfft` of each weighted frame, as `(real, imag)`.",
       {"x: Signals, along the last axis.",
        "window: A vector of weights, which lies in the middle of a frame.", kStride,
        "n: The length of a frame. By default, that of the window.",
        "center: Whether `x` is first reflected by half a frame at each end."}},
      {"istft",
       "The signal whose `stft` is nearest to a given one.",
       {kReal, kImag, "window: The weights that `stft` was given.", kStride,
        "n: The length of a frame. By default, that of the window.",
        "center: What `stft` was given.",
        "length: A length to cut the result to, or to pad it to with zeros."}},
      {"resize",
       "Stretches an array to another shape, along any axes. A result is NaN if its filter covers "
       "an element that is not finite.",
       {kX, "shape: The new extent of every axis.",
        "filter: How nearby elements are weighted. All but \"nearest\" turn integers into the "
        "default float.",
        kAntialias}},
      {"scale_and_translate",
       "Resamples so that position p moves to `p * scale + translation`. What comes from outside "
       "`x` is zero. It has gradients for the scale and the translation too.",
       {kX, kShape, "axes: The axes to resample. The others keep their extents.",
        "scale: A factor for each of those axes.", "translation: A shift for each.",
        "filter: As in `resize`, but not \"nearest\".", kAntialias}},
      {"map_coordinates",
       "`x[coordinates]` for positions between the elements, in the type of `x`. It has gradients "
       "for the coordinates too.",
       {kX,
        "coordinates: An array for each leading axis. They broadcast together, and an axis whose "
        "coordinates are integers is not interpolated.",
        "filter: \"nearest\" or \"linear\".", "mode: How `x` continues past its ends, as in `pad`.",
        "fill_value: The value there for the mode \"constant\"."}},
      {"rgb_to_hsv",
       "Converts red, green and blue to hue, saturation and value, all from 0 to 1. A grey has a "
       "hue of 0.",
       {kColours}},
      {"hsv_to_rgb", "The inverse of `rgb_to_hsv`.", {kColours}},
      {"rgb_to_grayscale",
       "The luma of Rec. 601, in one channel and in the type of `x`.",
       {kColours}},
      {"sobel_edges",
       "The slopes downwards and to the right, along a new last axis. The image has zeros around "
       "it.",
       {"x: Images, as `(batch, height, width, channels)`."}},
      {"depth_to_space",
       "Spreads the channels of each pixel over a square of pixels.",
       {"x: Images, as `(batch, height, width, channels)`.", "block: The side of the square.",
        "channels_first: Whether `x` is `(batch, channels, height, width)` instead."}},
      {"space_to_depth",
       "Gathers each square of pixels into the channels of one. It undoes `depth_to_space`.",
       {"x: Images, as `(batch, height, width, channels)`.", "block: The side of the square.",
        "channels_first: Whether `x` is `(batch, channels, height, width)` instead."}},
      {"ctc_loss",
       "The negative log-likelihood of each row's labels. If they cannot fit in its steps, that is "
       "infinite and its gradient is zero.",
       {kLogits, kStepCounts, "labels: The classes of each row, as `(batch, labels)`.",
        "label_lengths: How many labels of each row count.", kBlank}},
      {"greedy_decode",
       "The labels of the likeliest path and the sum of its logits, as `(labels, scores)`. The "
       "labels of a row are followed by -1.",
       {kLogits, kStepCounts, kBlank,
        "merge_repeated: Whether repeats are merged before the blanks are removed."}},
      {"beam_search",
       "The likeliest labellings of a prefix search and their log-probabilities, best first. The "
       "labels are `(batch, count, steps)`, and those of a row are followed by -1.",
       {kLogits, kStepCounts,
        "width: How many prefixes are kept at each step, which sorts `width` times the classes.",
        "count: How many labellings are returned.", kBlank}},
  };
}

}  // namespace tindra::python::docstrings
