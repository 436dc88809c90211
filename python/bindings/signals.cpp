// tindra.fourier, tindra.image and tindra.ctc, with `lu_factor` and `gammainc`.
#include "bindings.h"
#include "tindra/ctc.h"
#include "tindra/fourier.h"
#include "tindra/image.h"
#include "tindra/linalg/lu.h"
#include "tindra/special/incomplete_gamma.h"

namespace tindra::python {
namespace {

template <class Pair>
PairResult both_fields(const Pair& pair) {
  const auto& [first, second] = pair;
  return to_python(Arrays{first, second});
}

template <auto transform>
PairResult on_parts(const Array& real, const Array& imag) {
  return both_fields(transform({real, imag}));
}

void bind_fourier(nb::module_& m) {
  const nb::arg x;
  const auto length = "n"_a = nb::none();
  define(m, "fft", on_parts<fourier::fft>);
  define(m, "ifft", on_parts<fourier::ifft>);
  define(
      m, "rfft",
      +[](const Array& a, std::optional<int64_t> n) { return both_fields(fourier::rfft(a, n)); }, x,
      length);
  define(
      m, "irfft",
      +[](const Array& real, const Array& imag, std::optional<int64_t> n) {
        return fourier::irfft({real, imag}, n);
      },
      x, x, length);
  define(m, "frame", fourier::frame, x, "length"_a, "stride"_a);
  define(m, "overlap_add", fourier::overlap_add, x, "stride"_a);
}

image::Filter to_filter(const Argument& name) {
  return static_cast<image::Filter>(
      name.choice({"nearest", "linear", "cubic", "lanczos3", "lanczos5"}));
}

void bind_resampling(nb::module_& m) {
  const nb::arg x;
  const nb::kw_only named;
  const auto linear = "filter"_a = "linear";
  const auto smooth = "antialias"_a = true;
  define(
      m, "resize",
      +[](const Array& a, const Shape& shape, const Given<"str">& filter, bool antialias) {
        return image::resize(a, shape, to_filter(filter), antialias);
      },
      x, "shape"_a, named, linear, smooth);
  define(
      m, "scale_and_translate",
      +[](const Array& a, const Shape& shape, const Axes& axes, const Array& scale,
          const Array& translation, const Given<"str">& filter, bool antialias) {
        return image::scale_and_translate(a, shape, axes, scale, translation, to_filter(filter),
                                          antialias);
      },
      x, "shape"_a, "axes"_a, "scale"_a, "translation"_a, named, linear, smooth);
  define(
      m, "map_coordinates",
      +[](const Array& a, const Arrays& coordinates, const Given<"str">& filter,
          const Given<"str">& mode, const Operand& fill) {
        const std::size_t chosen =
            mode.choice({"constant", "edge", "reflect", "symmetric", "wrap"});
        return image::map_coordinates(a, coordinates, to_filter(filter),
                                      static_cast<PadMode>(chosen), fill);
      },
      x, "coordinates"_a, named, linear, "mode"_a = "constant", "fill_value"_a = 0);
}

void bind_ctc(nb::module_& m) {
  const nb::kw_only named;
  const auto first = "blank"_a = 0;
  define(m, "ctc_loss", ctc::loss, "logits"_a, "lengths"_a, "labels"_a, "label_lengths"_a, named,
         first);
  define(
      m, "greedy_decode",
      +[](const Array& logits, const Array& lengths, int64_t blank, bool merge_repeated) {
        return both_fields(ctc::greedy_decode(logits, lengths, blank, merge_repeated));
      },
      "logits"_a, "lengths"_a, named, first, "merge_repeated"_a = true);
  define(
      m, "beam_search",
      +[](const Array& logits, const Array& lengths, int64_t width, int64_t count, int64_t blank) {
        return both_fields(ctc::beam_search(logits, lengths, width, count, blank));
      },
      "logits"_a, "lengths"_a, "width"_a, named, "count"_a = 1, first);
}

}  // namespace

void bind_signals(nb::module_& m) {
  bind_fourier(m);
  bind_resampling(m);
  bind_ctc(m);
  define(m, "gammainc", special::gammainc);
  define(
      m, "lu_factor", +[](const Array& a) { return both_fields(linalg::lu_factor(a)); });
}

}  // namespace tindra::python
