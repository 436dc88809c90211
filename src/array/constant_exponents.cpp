// A power whose exponent is a captured array of one number becomes a power by that number.
#include <algorithm>
#include <functional>

#include "array/access.h"
#include "array/constants.h"
#include "array/contexts.h"
#include "array/evaluate.h"
#include "ir/builder.h"

namespace tindra {

WithConstants spell_constant_exponents(const WithConstants& given, int device) {
  using namespace ir;
  const auto varying = varying_nodes(given, given.graph.results);
  WithConstants spelled = given;
  spelled.graph.results =
      rewrite(given.graph.results, [&](const Value& old, const Value& node) -> Values {
        if (node->op != Op::Pow || !is_floating(node->dtype()) || node->size() == 0 ||
            varying.contains(old->inputs[1].get()) || generated_source(*old->inputs[1]))
          return {};
        Value exponent = old->inputs[1];
        while (is_view(exponent->op)) exponent = exponent->inputs[0];
        const auto lock = lock_engine();
        const Values value = on_values(given, {exponent});
        evaluate_nodes(value, device);
        const auto by_number = [&](const auto& numbers) -> Values {
          if (std::ranges::adjacent_find(numbers, std::not_equal_to{}) != numbers.end()) return {};
          return {binary(Op::Pow, node->inputs[0], like(node, numbers[0]))};
        };
        const Array array = array_of(value[0]);
        return node->dtype() == DType::Float32 ? by_number(array.to_vector<float>())
                                               : by_number(array.to_vector<double>());
      });
  return without_unused(std::move(spelled));
}

}  // namespace tindra
