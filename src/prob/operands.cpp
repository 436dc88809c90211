#include "prob/operands.h"

#include <algorithm>
#include <cmath>

#include "array/contexts.h"
#include "core/dispatch.h"
#include "ops/support.h"
#include "tindra/defaults.h"

namespace tindra {

std::optional<std::vector<double>> host_values(const Operand& x) {
  if (const auto number = number_of(x)) return std::vector{*number};
  const Array array = asarray(x);
  const auto lock = lock_engine();
  const ir::Node& node = *node_of(array);
  const bool at_hand = node.op == ir::Op::Data && &node.data->context() == &host_context();
  if (is_half(node.dtype()) || (node.op != ir::Op::Constant && (!at_hand || node.unchecked)))
    return {};
  return dispatch(array.dtype(), [&]<class T>(T) {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(array.size());
    array.copy_to(values.data());
    return std::vector<double>(values.begin(), values.end());
  });
}

DType common_float(const std::vector<Operand>& operands) {
  if (operands.empty()) return default_float();
  const auto has_own_float = [](const Operand& x) {
    return x.array() && is_floating(x.dtype()) && !node_of(*x.array())->weakness;
  };
  if (std::ranges::any_of(operands, &Operand::is_float64) &&
      std::ranges::none_of(operands, has_own_float))
    return DType::Float64;
  return float_type(result_type(operands)) == DType::Float64 ? DType::Float64 : DType::Float32;
}

Array as_default_float(const Operand& x) { return convert({}, x, default_float()); }

std::string brief(const Operand& x) {
  const auto number = number_of(x);
  return number ? cat(*number) : cat(x.dtype(), x.shape());
}

// Bounds that broadcast against each other are left to give NaN.
void check_bounds(Name name, const Operand& low, const Operand& high, bool finite) {
  const auto lows = host_values(low), highs = host_values(high);
  if (!lows || !highs || lows->empty() || highs->empty()) return;
  if (lows->size() > 1 && highs->size() > 1 && low.shape() != high.shape()) return;
  for (std::size_t i = 0; i < std::max(lows->size(), highs->size()); ++i) {
    const double from = (*lows)[i % lows->size()], to = (*highs)[i % highs->size()];
    if (!(from < to) || (finite && std::isinf(to - from))) {
      fail(name, ": received low ", from, " and high ", to, ", expected ", finite ? "finite " : "",
           "low < high");
    }
  }
}

}  // namespace tindra
