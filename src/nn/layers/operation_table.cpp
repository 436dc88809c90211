// The functions of keras.ops that a saved graph may call, by the names of Keras's classes for them.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "core/text.h"
#include "core/vectors.h"
#include "nn/exact.h"
#include "nn/layers/operations.h"
#include "nn/layers/windows.h"
#include "nn/naming.h"
#include "nn/training/sample_losses.h"
#include "tindra/image.h"
#include "tindra/linalg.h"
#include "tindra/nn/functions.h"
#include "tindra/transforms.h"

namespace tindra::nn {
namespace {

using Call = OperationCall;
using OperationTable = std::map<std::string, Operation, std::less<>>;

// A function of the first argument, which takes whatever else it needs from the call.
Operation of_array(Array (*f)(const Array&, Call&)) {
  return [f](Call& call) { return Arrays{f(call.array(), call)}; };
}

Operation of_one(Array (*f)(const Array&)) {
  return [f](Call& call) { return Arrays{f(call.array())}; };
}

Operation of_two(Array (*f)(const Operand&, const Operand&)) {
  return [f](Call& call) {
    const Operand first = call.operand();
    return Arrays{f(first, call.operand())};
  };
}

Operation reduction(Array (*f)(const Array&, const Axes&, bool)) {
  return [f](Call& call) { return Arrays{f(call.array(), call.axes(), call.keepdims())}; };
}

Array quotient_or_zero(const Operand& a, const Operand& b) {
  const Array is_zero = equal(b, 0);
  return where(is_zero, 0, a / where(is_zero, 1, b));
}

Array rounded(const Array& x, Call& call) {
  const double scale = std::pow(10.0, call.integer("decimals", 0, -30, 30));
  return scale == 1 ? round(x) : astype(round(x * scale) / scale, x.dtype());
}

Array clipped(const Array& x, Call& call) {
  const auto bound = [&](const char* key) -> std::optional<Operand> {
    const Json& given = call.take(key);
    if (given.is_null()) return {};
    return given.is_integer() ? Operand(given.as_integer()) : Operand(given.as_number());
  };
  return clip(x, bound("x_min"), bound("x_max"));
}

Array finite(const Array& x, Call& call) {
  if (x.dtype() != DType::Float32) fail<UnsupportedError>("only float32 is supported");
  constexpr double kMost = std::numeric_limits<float>::max();
  const Array limit = where(x > 0, astype(asarray(call.number("posinf", kMost)), x.dtype()),
                            call.number("neginf", -kMost));
  return where(isnan(x), call.number("nan", 0), where(isinf(x), limit, x));
}

Array swapped(const Array& x, Call& call) {
  const int64_t a = call.integer("axis1", {}, -32, 32), b = call.integer("axis2", {}, -32, 32);
  return std::abs(a - b) == x.ndim() || a == b ? x : moveaxis(x, {a, b}, {b, a});
}

Array padded(const Array& x, Call& call) {
  const std::map<std::string, PadMode> modes = {{"constant", PadMode::Constant},
                                                {"reflect", PadMode::Reflect},
                                                {"symmetric", PadMode::Symmetric}};
  const auto mode = modes.find(call.text("mode", "constant"));
  if (mode == modes.end()) call.refuse("mode");
  call.take("pad_width");
  PadWidths widths;
  for (const Json& pair : list_at(call.all(), "pad_width")) {
    const Shape ends = Settings("Pad", Json::object({{"pad_width", pair}})).integers("pad_width");
    if (ends.size() != 2) call.expected("pad_width", "pairs");
    widths.emplace_back(ends[0], ends[1]);
  }
  return pad(x, widths, mode->second,
             astype(asarray(call.number("constant_values", 0)), x.dtype()));
}

Array length_of(const Array& x, Call& call) {
  const std::optional<double> order = call.optional_number("ord");
  if (order && call.integers("axis").size() != 1) call.refuse("ord");
  return linalg::vector_norm(x, call.axes(), call.keepdims(), order.value_or(2));
}

Array dotted(const Array& x, Call& call) {
  const Array y = call.array();
  return y.ndim() == 0 ? x * y : tensordot(x, y, -1, y.ndim() == 1 ? 0 : -2);
}

Array patches_of(const Array& x, Call& call) {
  const Space space(call, std::clamp(x.ndim() - 2, 2, 3));
  const Shape size = space.sizes(call, "size");
  const Sliding sliding{space.sizes(call, "strides", size), padding_of(call),
                        space.sizes(call, "dilation_rate", Shape{1})};
  if (space.has_channels_first()) call.refuse("data_format");
  const Array all = windows(space.input({{x}}), size, sliding);
  return reshape(all, joined(part(all.shape(), 0, size.size() + 1), Shape{-1}));
}

Operation in_blocks(Array (*f)(const Array&, int64_t, bool)) {
  return [f](Call& call) {
    return Arrays{f(call.array(), call.integer("block_size", {}, 1, 1 << 15),
                    Space(call, 2).has_channels_first())};
  };
}

Array positions_in(Call& call) {
  const Array given = call.array();
  return is_integer(given.dtype()) ? given : exact_integers(given, DType::Int32, "indices");
}

// So that a small file cannot ask for more results than there is memory for.
constexpr int64_t kMostPieces = 10'000;

Arrays pieces(Call& call) {
  const Array x = call.array();
  if (const Json::List* items = items_of(call.take("indices_or_sections"))) {
    Shape positions;
    for (const Json& item : *items) positions.push_back(item.as_integer());
    return split_at(x, positions, call.axis(0));
  }
  return split(x, call.integer("indices_or_sections", {}, 1, kMostPieces), call.axis(0));
}

Arrays slices(Call& call) {
  const Array x = moveaxis(call.array(), call.axis(0), 0);
  const int64_t count = x.shape()[0];
  if (count > kMostPieces) fail("it gives ", count, " results, over the limit of ", kMostPieces);
  call.only("num", count);
  return unstack(x);
}

Arrays chosen(Call& call) {
  const Operand condition = call.operand(), first = call.operand();
  return {where(condition, first, call.operand())};
}

Arrays contracted(Call& call) {
  Arrays operands;
  while (call.has_more()) operands.push_back(call.array());
  return {einsum(call.text("subscripts", ""), operands)};
}

Arrays largest(Call& call) {
  call.ignore({"sorted", "is_stable"});
  const TopK top = top_k(call.array(), call.integer("k", {}, 1));
  return {top.values, top.indices};
}

// clang-format off
#define TINDRA_OF(...) of_array([](const Array& x, Call& c) { return __VA_ARGS__; })

OperationTable operation_table() {
  return {
      {"Abs", of_one(abs)}, {"Absolute", of_one(abs)}, {"Negative", of_one(negative)},
      {"Sign", of_one(sign)}, {"Square", of_one(square)}, {"Sqrt", of_one(sqrt)},
      {"Rsqrt", of_one(rsqrt)}, {"Reciprocal", of_one(reciprocal)},
      {"Exp", of_one(exp)}, {"Expm1", of_one(expm1)}, {"Log", of_one(log)},
      {"Log1p", of_one(log1p)}, {"Log2", of_one(log2)}, {"Log10", of_one(log10)},
      {"Sin", of_one(sin)}, {"Cos", of_one(cos)}, {"Tan", of_one(tan)},
      {"Arcsin", of_one(asin)}, {"Arccos", of_one(acos)}, {"Arctan", of_one(atan)},
      {"Sinh", of_one(sinh)}, {"Cosh", of_one(cosh)}, {"Erf", of_one(erf)},
      {"Floor", of_one(floor)}, {"Ceil", of_one(ceil)}, {"Round", of_array(rounded)},
      {"Isnan", of_one(isnan)}, {"Isinf", of_one(isinf)}, {"Isfinite", of_one(isfinite)},
      {"LogicalNot", of_one(logical_not)}, {"StopGradient", of_one(stop_gradient)},
      {"Clip", of_array(clipped)}, {"NanToNum", of_array(finite)}, {"Where", chosen},
      {"Cast", TINDRA_OF(astype(x, c.dtype().value_or(x.dtype())))},
      {"ZerosLike", TINDRA_OF(zeros_like(x, c.dtype()))},
      {"OnesLike", TINDRA_OF(ones_like(x, c.dtype()))},

      {"Add", of_two(add)}, {"Subtract", of_two(subtract)}, {"Multiply", of_two(multiply)},
      {"Divide", of_two(divide)}, {"TrueDivide", of_two(divide)},
      {"DivideNoNan", of_two(quotient_or_zero)}, {"FloorDivide", of_two(floor_divide)},
      {"Mod", of_two(remainder)}, {"Power", of_two(pow)}, {"Arctan2", of_two(atan2)},
      {"Maximum", of_two(maximum)}, {"Minimum", of_two(minimum)},
      {"Equal", of_two(equal)}, {"NotEqual", of_two(not_equal)},
      {"Less", of_two(less)}, {"LessEqual", of_two(less_equal)},
      {"Greater", of_two(greater)}, {"GreaterEqual", of_two(greater_equal)},
      {"LogicalAnd", of_two(logical_and)}, {"LogicalOr", of_two(logical_or)},
      {"LogicalXor", of_two(logical_xor)},

      {"Mean", reduction(mean)}, {"Max", reduction(max)}, {"Min", reduction(min)},
      {"Amax", reduction(max)}, {"Amin", reduction(min)}, {"Any", reduction(any)},
      {"All", reduction(all)}, {"Logsumexp", reduction(logsumexp)},
      {"Sum", TINDRA_OF(sum(x, c.axes(), c.keepdims()))},
      {"Prod", TINDRA_OF(prod(x, c.axes(), c.keepdims(), c.dtype()))},
      {"Var", TINDRA_OF(var(x, c.axes(), c.keepdims()))},
      {"Std", TINDRA_OF(stddev(x, c.axes(), c.keepdims()))},
      {"Argmax", TINDRA_OF(argmax(x, c.optional_axis(), c.keepdims()))},
      {"Argmin", TINDRA_OF(argmin(x, c.optional_axis(), c.keepdims()))},
      {"Cumsum", TINDRA_OF(cumulative_sum(x, c.optional_axis(), c.dtype()))},
      {"Sort", TINDRA_OF(sort(x, c.axis(-1)))}, {"Argsort", TINDRA_OF(argsort(x, c.axis(-1)))},
      {"TopK", largest}, {"Norm", of_array(length_of)},
      {"Matmul", TINDRA_OF(matmul(x, c.array()))}, {"Dot", of_array(dotted)},
      {"Einsum", contracted},

      {"GetItem", TINDRA_OF(subscript(x, c.indices()))},
      {"Take", TINDRA_OF(take(x, positions_in(c), c.optional_axis()))},
      {"TakeAlongAxis", TINDRA_OF(take_along_axis(x, positions_in(c), c.axis(-1)))},
      {"Reshape", TINDRA_OF(reshape(x, c.integers("newshape")))},
      {"Transpose", TINDRA_OF(permute_dims(x, c.integers("axes")))},
      {"Moveaxis", TINDRA_OF(moveaxis(x, c.integers("source"), c.integers("destination")))},
      {"Swapaxes", of_array(swapped)}, {"Pad", of_array(padded)},
      {"ExpandDims", TINDRA_OF(expand_dims(x, c.integers("axis")))},
      {"Squeeze", TINDRA_OF(squeeze(x, c.axes()))}, {"Flip", TINDRA_OF(flip(x, c.axes()))},
      {"Roll", TINDRA_OF(roll(x, c.integers("shift"), c.axes()))},
      {"Tile", TINDRA_OF(tile(x, c.integers("repeats")))},
      {"Repeat", TINDRA_OF(repeat(x, c.integers("repeats"), c.optional_axis()))},
      {"Tril", TINDRA_OF(tril(x, c.integer("k", 0, -Call::kMostExtent)))},
      {"Triu", TINDRA_OF(triu(x, c.integer("k", 0, -Call::kMostExtent)))},
      {"Concatenate", [](Call& c) { return Arrays{concat(c.list(), c.axis(0))}; }},
      {"Stack", [](Call& c) { return Arrays{stack(c.list(), c.axis(0))}; }},
      {"Split", pieces}, {"Unstack", slices},

      {"Softmax", TINDRA_OF(softmax(x, c.axes()))},
      {"LogSoftmax", TINDRA_OF(log_softmax(x, c.axes()))},
      {"Gelu", TINDRA_OF(gelu(x, c.flag("approximate", true)))},
      {"Elu", TINDRA_OF(elu(x, c.number("alpha", 1)))},
      {"LeakyRelu", TINDRA_OF(leaky_relu(x, c.number("negative_slope", 0.2)))},
      {"Normalize", TINDRA_OF(c.only("order", 2), unit_vectors(x, c.integers("axis"),
                                                               c.optional_number("epsilon", 0)))},
      {"OneHot", [](Call& c) {
         c.only("sparse", false);
         return Arrays{one_hot(positions_in(c), c.integer("num_classes", {}, 1), c.axis(-1),
                               c.dtype().value_or(DType::Float32))};
       }},
      {"DepthToSpace", in_blocks(image::depth_to_space)},
      {"SpaceToDepth", in_blocks(image::space_to_depth)},
      {"ExtractPatches", of_array(patches_of)},
      {"Resize", TINDRA_OF(resizer(c, Space(c, 2).sizes(c, "size"))(x))},
  };
}

#undef TINDRA_OF
// clang-format on

}  // namespace

Operation operation_named(const std::string& name) {
  static const OperationTable table = operation_table();
  if (const auto found = table.find(name); found != table.end()) return found->second;
  const GateFunction activation = activation_named(snake_case(name));
  if (!activation) return {};
  return [activation](Call& call) { return Arrays{activation(call.array())}; };
}

}  // namespace tindra::nn
