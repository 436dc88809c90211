#include "ir/distance.h"

#include <cmath>
#include <map>

#include "ir/builder.h"

namespace tindra::ir {

std::optional<int64_t> known_distance(const Value& from, const Value& to) {
  // Doubles count exactly up to here.
  constexpr double kLargest = 0x1p52;
  // The newest first, so that a value has all its uses counted before it is taken apart.
  const auto is_newer = [](const Value& a, const Value& b) { return a->serial > b->serial; };
  std::map<Value, double, decltype(is_newer)> terms;
  terms[to] += 1;
  terms[from] -= 1;
  double distance = 0;
  while (!terms.empty()) {
    const auto [x, factor] = *terms.begin();
    terms.erase(terms.begin());
    if (factor == 0) continue;
    if (const std::optional<double> value = uniform_value(x)) {
      distance += factor * *value;
      if (std::abs(factor * *value) > kLargest || std::abs(distance) > kLargest) return {};
      continue;
    }
    if (!is_integer(x->dtype()) || itemsize(x->dtype()) < 4 || std::abs(factor) > kLargest)
      return {};
    const Values& in = x->inputs;
    if (x->op == Op::Add || x->op == Op::Sub) {
      terms[in[0]] += factor;
      terms[in[1]] += x->op == Op::Add ? factor : -factor;
    } else if (x->op == Op::Mul && (uniform_value(in[0]) || uniform_value(in[1]))) {
      const bool is_first = uniform_value(in[0]).has_value();
      terms[in[is_first ? 1 : 0]] += factor * uniform_value(in[is_first ? 0 : 1]).value_or(0);
    } else if (x->op == Op::Cast && x->dtype() == DType::Int64 && is_integer(in[0]->dtype())) {
      terms[in[0]] += factor;
    } else {
      return {};
    }
  }
  return static_cast<int64_t>(distance);
}

}  // namespace tindra::ir
