// Convolution, pooling, normalisation and attention, for tindra.nn.
#include <array>

#include "bindings.h"
#include "tindra/convolution.h"
#include "tindra/nn/functions.h"

namespace tindra::python {
namespace {

using Optional = const std::optional<Array>&;

nn::Padding to_padding(const Argument& given) {
  using Rule = nn::Padding::Rule;
  if (PyUnicode_Check(given.object.ptr()))
    return {std::array{Rule::Given, Rule::Same,
                       Rule::Causal}[given.choice({"valid", "same", "causal"})]};
  constexpr Name kExpected =
      "'valid', 'same', 'causal', a number, or a number or pair for each axis";
  nn::Padding padding;
  for (const Integers& ends : given.is_sequence() ? given.each<Integers>(kExpected)
                                                  : std::vector(1, given.as<Integers>())) {
    if (ends.empty() || ends.size() > 2) given.refuse(kExpected);
    padding.widths.emplace_back(ends.front(), ends.back());
  }
  return padding;
}

template <auto f>
Array pool(const Array& x, const Shape& size, const std::optional<Shape>& strides,
           const Given<"PaddingLike">& padding, const Shape& dilation) {
  return f(x, size, {strides.value_or(size), to_padding(padding), dilation});
}

}  // namespace

void bind_windows(nb::module_& m) {
  const nb::kw_only named;
  const auto strides = "strides"_a = 1, dilation = "dilation"_a = 1;
  const auto padding = "padding"_a = "valid";
  const auto none = [](const char* name) { return nb::arg(name) = nb::none(); };
  define(
      m, "conv",
      +[](const Array& in, const Array& kernel, const Shape& steps, const Given<"PaddingLike">& pad,
          const Shape& rate) {
        return nn::conv(in, kernel, {steps, to_padding(pad), rate});
      },
      "x"_a, "kernel"_a, named, strides, padding, dilation);
  define(
      m, "conv_transpose",
      +[](const Array& in, const Array& kernel, const Shape& space, const Shape& steps,
          const Given<"PaddingLike">& pad, const Shape& rate, int64_t groups) {
        return nn::conv_transpose(in, kernel, space, {steps, to_padding(pad), rate}, groups);
      },
      "x"_a, "kernel"_a, "space"_a, named, strides, padding, dilation, "groups"_a = 1);
  define(m, "max_pool", pool<nn::max_pool>, "x"_a, "size"_a, named, none("strides"), padding,
         dilation);
  define(m, "average_pool", pool<nn::average_pool>, "x"_a, "size"_a, named, none("strides"),
         padding, dilation);
  define(m, "windows", pool<nn::windows>, "x"_a, "size"_a, named, strides, padding, dilation);
  define(
      m, "moments",
      +[](const Array& in, const Axes& axes) {
        const auto [mean, variance] = nn::moments(in, axes);
        return PairResult(to_python(Arrays{mean, variance}));
      },
      "x"_a, named, "axis"_a.none());
  define(
      m, "normalize",
      +[](const Array& in, const Array& mean, const Array& variance, Optional scale,
          Optional offset, double epsilon) {
        return nn::normalize(in, {mean, variance}, epsilon, scale, offset);
      },
      "x"_a, "mean"_a, "variance"_a, named, none("scale"), none("offset"), "epsilon"_a = 1e-3);
  define(
      m, "attention",
      +[](const Array& query, const Array& key, const Array& value, Optional bias, Optional mask,
          std::optional<double> scale, bool is_causal, double dropout, Optional seed) {
        return nn::attention(query, key, value, {bias, mask, scale, is_causal, dropout, seed});
      },
      "query"_a, "key"_a, "value"_a, named, none("bias"), none("mask"), none("scale"),
      "is_causal"_a = false, "dropout"_a = 0.0, none("seed"));
}

}  // namespace tindra::python
