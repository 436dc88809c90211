// tindra.fft, tindra.fourier, tindra.image and tindra.ctc.
#include "bindings.h"
#include "renamed.h"
#include "tindra/ctc.h"
#include "tindra/fft.h"
#include "tindra/fourier.h"
#include "tindra/image.h"

namespace tindra::python {

template <>
inline constexpr auto kAnnotation<image::Filter> =
    Annotation("Literal['nearest', 'linear', 'cubic', 'lanczos3', 'lanczos5']");
template <>
inline constexpr auto kAnnotation<fourier::WindowKind> =
    Annotation("Literal['bartlett', 'blackman', 'hamming', 'hann']");
template <>
inline constexpr auto kAnnotation<fft::Norm> =
    Annotation("Literal['backward', 'ortho', 'forward']");

namespace {

// Where `define` puts the functions of tindra.fft, since tindra.fourier has some of their names.
struct FftScope {
  template <class... Rest>
  void def(const char* name, Rest&&... rest) {
    Renamed{m, cat("fft_", name), "tindra.fft", name}.def(name, std::forward<Rest>(rest)...);
  }

  nb::module_ m;
};

template <auto f>
Array frequencies_on(int64_t n, double spacing, DType dtype, std::optional<Device> device) {
  std::optional<DeviceScope> scope;
  if (device) scope.emplace(*device);
  return f(n, spacing, dtype);
}

void bind_fft(FftScope m) {
  const nb::kw_only named;
  const auto norm = "norm"_a = "backward";
  const auto axes = "axes"_a = nb::none();
  for (const auto& [name, f] : {std::pair("fft", &fft::fft),
                                {"ifft", &fft::ifft},
                                {"rfft", &fft::rfft},
                                {"irfft", &fft::irfft},
                                {"hfft", &fft::hfft},
                                {"ihfft", &fft::ihfft}})
    define(m, name, f, "x"_a, named, "n"_a = nb::none(), "axis"_a = -1, norm);
  for (const auto& [name, f] : {std::pair("fftn", &fft::fftn),
                                {"ifftn", &fft::ifftn},
                                {"rfftn", &fft::rfftn},
                                {"irfftn", &fft::irfftn}})
    define(m, name, f, "x"_a, named, "s"_a = nb::none(), axes, norm);
  for (const auto& [name, f] : {std::pair("fftfreq", &frequencies_on<fft::fftfreq>),
                                {"rfftfreq", &frequencies_on<fft::rfftfreq>}})
    define(m, name, f, "n"_a, named, "d"_a = 1.0, "dtype"_a = nb::none(), "device"_a = nb::none());
  define(m, "fftshift", fft::fftshift, "x"_a, named, axes);
  define(m, "ifftshift", fft::ifftshift, "x"_a, named, axes);
}

template <auto transform>
fourier::Complex on_parts(const Array& real, const Array& imag) {
  return transform({real, imag});
}

Array istft_of_parts(const Array& real, const Array& imag, const Array& window, int64_t stride,
                     std::optional<int64_t> n, bool center, std::optional<int64_t> length) {
  return fourier::istft({real, imag}, window, stride, n, center, length);
}

void bind_fourier(nb::module_& m) {
  const auto length = "n"_a = nb::none();
  define(m, "fft", on_parts<fourier::fft>, "real"_a, "imag"_a);
  define(m, "ifft", on_parts<fourier::ifft>, "real"_a, "imag"_a);
  define(m, "rfft", fourier::rfft, "x"_a, length);
  define(
      m, "irfft",
      +[](const Array& real, const Array& imag, std::optional<int64_t> n) {
        return fourier::irfft({real, imag}, n);
      },
      "real"_a, "imag"_a, length);
  define(m, "frame", fourier::frame, "x"_a, "length"_a, "stride"_a);
  define(m, "overlap_add", fourier::overlap_add, "frames"_a, "stride"_a);
  const nb::kw_only named;
  const auto dtype = "dtype"_a = nb::none();
  const auto center = "center"_a = true;
  define(m, "window", fourier::window, "kind"_a, "length"_a, named, "periodic"_a = false, dtype);
  define(m, "kaiser", fourier::kaiser, "length"_a, "beta"_a, named, dtype);
  define(m, "stft", fourier::stft, "x"_a, "window"_a, "stride"_a, named, length, center);
  define(m, "istft", istft_of_parts, "real"_a, "imag"_a, "window"_a, "stride"_a, named, length,
         center, "length"_a = nb::none());
}

void bind_image(nb::module_& m) {
  const nb::kw_only named;
  const auto linear = "filter"_a = "linear";
  const auto smooth = "antialias"_a = true;
  define(m, "resize", image::resize, "x"_a, "shape"_a, named, linear, smooth);
  define(m, "scale_and_translate", image::scale_and_translate, "x"_a, "shape"_a, "axes"_a,
         "scale"_a, "translation"_a, named, linear, smooth);
  define(m, "map_coordinates", image::map_coordinates, "x"_a, "coordinates"_a, named, linear,
         "mode"_a = "constant", "fill_value"_a = 0);
  define(m, "rgb_to_hsv", image::rgb_to_hsv, "x"_a);
  define(m, "hsv_to_rgb", image::hsv_to_rgb, "x"_a);
  define(m, "rgb_to_grayscale", image::rgb_to_grayscale, "x"_a);
  define(m, "sobel_edges", image::sobel_edges, "x"_a);
  const auto channels_last = "channels_first"_a = false;
  define(m, "depth_to_space", image::depth_to_space, "x"_a, "block"_a, named, channels_last);
  define(m, "space_to_depth", image::space_to_depth, "x"_a, "block"_a, named, channels_last);
}

void bind_ctc(nb::module_& m) {
  const nb::kw_only named;
  const auto first = "blank"_a = 0;
  Renamed loss{m, "ctc_loss", "tindra.ctc", "loss"};
  define(loss, "ctc_loss", ctc::loss, "logits"_a, "lengths"_a, "labels"_a, "label_lengths"_a, named,
         first);
  define(m, "greedy_decode", ctc::greedy_decode, "logits"_a, "lengths"_a, named, first,
         "merge_repeated"_a = true);
  define(m, "beam_search", ctc::beam_search, "logits"_a, "lengths"_a, "width"_a, named,
         "count"_a = 1, first);
}

}  // namespace

void bind_signals(nb::module_& m) {
  bind_fft({m});
  bind_fourier(m);
  bind_image(m);
  bind_ctc(m);
}

}  // namespace tindra::python
