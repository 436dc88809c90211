#include "tindra/ops/elementwise.h"

#include "bindings.h"

namespace tindra::python {
namespace {

constexpr std::pair<const char*, Array (*)(const Array&)> kUnary[] = {
    {"abs", abs},
    {"acos", acos},
    {"acosh", acosh},
    {"asin", asin},
    {"asinh", asinh},
    {"atan", atan},
    {"atanh", atanh},
    {"bitwise_invert", bitwise_invert},
    {"ceil", ceil},
    {"conj", conj},
    {"cos", cos},
    {"cosh", cosh},
    {"erf", erf},
    {"erfc", erfc},
    {"erfinv", erfinv},
    {"exp", exp},
    {"expm1", expm1},
    {"floor", floor},
    {"imag", imag},
    {"isfinite", isfinite},
    {"isinf", isinf},
    {"isnan", isnan},
    {"log", log},
    {"log10", log10},
    {"log1p", log1p},
    {"log2", log2},
    {"logical_not", logical_not},
    {"negative", negative},
    {"positive", positive},
    {"real", real},
    {"reciprocal", reciprocal},
    {"round", round},
    {"rsqrt", rsqrt},
    {"sign", sign},
    {"signbit", signbit},
    {"sin", sin},
    {"sinh", sinh},
    {"sqrt", sqrt},
    {"square", square},
    {"tan", tan},
    {"tanh", tanh},
    {"trunc", trunc},
};

constexpr std::pair<const char*, Array (*)(const Operand&, const Operand&)> kBinary[] = {
    {"add", add},
    {"atan2", atan2},
    {"bitwise_and", bitwise_and},
    {"bitwise_left_shift", bitwise_left_shift},
    {"bitwise_or", bitwise_or},
    {"bitwise_right_shift", bitwise_right_shift},
    {"bitwise_xor", bitwise_xor},
    {"copysign", copysign},
    {"divide", divide},
    {"equal", equal},
    {"floor_divide", floor_divide},
    {"greater", greater},
    {"greater_equal", greater_equal},
    {"hypot", hypot},
    {"less", less},
    {"less_equal", less_equal},
    {"logaddexp", logaddexp},
    {"logical_and", logical_and},
    {"logical_or", logical_or},
    {"logical_xor", logical_xor},
    {"maximum", maximum},
    {"minimum", minimum},
    {"multiply", multiply},
    {"nextafter", nextafter},
    {"not_equal", not_equal},
    {"pow", pow},
    {"remainder", remainder},
    {"subtract", subtract},
};

}  // namespace

void bind_elementwise(nb::module_& m) {
  for (const auto& [name, f] : kUnary) define(m, name, f, "x"_a);
  for (const auto& [name, f] : kBinary) define(m, name, f, "x1"_a, "x2"_a);
  define(m, "clip", clip, "x"_a, "min"_a = nb::none(), "max"_a = nb::none());
  define(m, "where", where, "condition"_a, "x1"_a, "x2"_a);
}

}  // namespace tindra::python
