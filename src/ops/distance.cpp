#include "ops/distance.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ops/support.h"

namespace tindra {
namespace {

using ir::Op, ir::Value;

// Doubles count exactly up to here.
constexpr double kLargest = 0x1p52;

std::optional<double> known_value(const Value& x) {
  if (const std::optional<double> value = ir::uniform_value(x); value || x->traced) return value;
  return static_cast<double>(astype(array_of(x), DType::Int64).item<int64_t>());
}

// Whether they are one expression written twice, as far as `patience` comparisons can tell.
bool are_alike(const Value& a, const Value& b, int& patience) {
  if (a == b) return true;
  if (--patience < 0 || a->op != b->op || a->op == Op::Parameter || a->op == Op::Data || a->body ||
      a->type != b->type || a->attributes != b->attributes)
    return false;
  return std::ranges::equal(a->inputs, b->inputs, [&](const Value& x, const Value& y) {
    return are_alike(x, y, patience);
  });
}

using Terms = std::vector<std::pair<Value, double>>;

// `x` as a sum of multiples of its operands, or nothing.
Terms taken_apart(const Value& x) {
  if (itemsize(x->dtype()) < 4) return {};
  const ir::Values& in = x->inputs;
  if (x->op == Op::Add) return {{in[0], 1}, {in[1], 1}};
  // An unsigned difference wraps at zero, which is no rare place.
  if (x->op == Op::Sub && !is_unsigned(x->dtype())) return {{in[0], 1}, {in[1], -1}};
  if (x->op == Op::Cast && x->dtype() == DType::Int64 && is_integer(in[0]->dtype()))
    return {{in[0], 1}};
  for (int i = 0; x->op == Op::Mul && i < 2; ++i) {
    if (const std::optional<double> factor = known_value(in[i])) return {{in[1 - i], *factor}};
  }
  return {};
}

}  // namespace

std::optional<int64_t> known_distance(const Value& from, const Value& to) {
  // The newest first, so that a value has all its uses counted before it is taken apart.
  const auto is_newer = [](const Value& a, const Value& b) { return a->serial > b->serial; };
  std::map<Value, double, decltype(is_newer)> open;
  open[to] += 1;
  open[from] -= 1;
  Terms unknowns;
  double distance = 0;
  while (!open.empty()) {
    const auto term = open.extract(open.begin());
    const Value& x = term.key();
    const double factor = term.mapped();
    if (factor == 0) continue;
    const std::optional<double> value = known_value(x);
    if (std::abs(factor * value.value_or(1)) + std::abs(distance) > kLargest) return {};
    if (value) {
      distance += factor * *value;
    } else if (const Terms parts = taken_apart(x); !parts.empty()) {
      for (const auto& [operand, times] : parts) open[operand] += factor * times;
    } else {
      const auto twin = std::ranges::find_if(unknowns, [&](const auto& unknown) {
        int patience = 200;
        return are_alike(unknown.first, x, patience);
      });
      (twin == unknowns.end() ? unknowns.emplace_back(x, 0) : *twin).second += factor;
    }
  }
  if (std::ranges::any_of(unknowns, [](const auto& unknown) { return unknown.second != 0; }))
    return {};
  return static_cast<int64_t>(distance);
}

}  // namespace tindra
