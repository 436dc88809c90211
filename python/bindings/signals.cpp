// tindra.fourier, tindra.image and tindra.ctc.
#include "bindings.h"
#include "tindra/ctc.h"
#include "tindra/fourier.h"
#include "tindra/image.h"

namespace tindra::python {

template <>
inline constexpr auto kAnnotation<image::Filter> =
    Annotation("Literal['nearest', 'linear', 'cubic', 'lanczos3', 'lanczos5']");

namespace {

template <auto transform>
fourier::Complex on_parts(const Array& real, const Array& imag) {
  return transform({real, imag});
}

void bind_fourier(nb::module_& m) {
  const nb::arg x;
  const auto length = "n"_a = nb::none();
  define(m, "fft", on_parts<fourier::fft>);
  define(m, "ifft", on_parts<fourier::ifft>);
  define(m, "rfft", fourier::rfft, x, length);
  define(
      m, "irfft",
      +[](const Array& real, const Array& imag, std::optional<int64_t> n) {
        return fourier::irfft({real, imag}, n);
      },
      x, x, length);
  define(m, "frame", fourier::frame, x, "length"_a, "stride"_a);
  define(m, "overlap_add", fourier::overlap_add, x, "stride"_a);
}

void bind_resampling(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  const auto linear = "filter"_a = "linear";
  const auto smooth = "antialias"_a = true;
  define(m, "resize", image::resize, x, "shape"_a, named, linear, smooth);
  define(m, "scale_and_translate", image::scale_and_translate, x, "shape"_a, "axes"_a, "scale"_a,
         "translation"_a, named, linear, smooth);
  define(m, "map_coordinates", image::map_coordinates, x, "coordinates"_a, named, linear,
         "mode"_a = "constant", "fill_value"_a = 0);
}

void bind_ctc(nb::module_& m) {
  const nb::kw_only named;
  const auto first = "blank"_a = 0;
  define(m, "ctc_loss", ctc::loss, "logits"_a, "lengths"_a, "labels"_a, "label_lengths"_a, named,
         first);
  define(m, "greedy_decode", ctc::greedy_decode, "logits"_a, "lengths"_a, named, first,
         "merge_repeated"_a = true);
  define(m, "beam_search", ctc::beam_search, "logits"_a, "lengths"_a, "width"_a, named,
         "count"_a = 1, first);
}

}  // namespace

void bind_signals(nb::module_& m) {
  bind_fourier(m);
  bind_resampling(m);
  bind_ctc(m);
}

}  // namespace tindra::python
