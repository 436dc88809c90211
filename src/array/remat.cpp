#include "tindra/remat.h"

#include <algorithm>

#include "array/access.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/custom.h"
#include "ir/graph.h"
#include "tindra/error.h"
#include "transforms/autodiff.h"

namespace tindra {
namespace {

using namespace ir;

// Weights stay in memory in any case, and a copy of them would only add to it.
bool is_stored_float(const Value& x) {
  const Node* source = x.get();
  while (source->op == Op::Copy) source = source->inputs[0].get();
  return is_floating(x->dtype()) && source->inputs.empty();
}

// `results` as a Custom of `inputs`. Its rule starts from copies of them that wait for the
// cotangents, so the work is neither merged with the first pass nor scheduled beside it.
Values with_recomputing_rule(const Values& results, const Values& inputs, const Values& arguments) {
  const Values parameters = parameters_like(inputs);
  const Values cotangents = parameters_like(results);
  Values copies;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& x = parameters[i];
    const bool shared =
        is_stored_float(inputs[i]) && std::ranges::find(arguments, inputs[i]) == arguments.end();
    copies.push_back(shared ? unary(Op::Copy, x) : barrier(x, cotangents));
  }
  const Values pulled =
      transforms::pull_back(substitute(results, inputs, copies), cotangents, copies);
  return custom(
      inputs, joined(cotangents, parameters),
      joined(substitute(results, inputs, parameters), transforms::with_zeros(pulled, parameters)));
}

Arrays call_recomputed(const Function& f, const Arrays& arguments) {
  const std::uint64_t start = next_serial();
  Arrays all = f(arguments);
  const auto is_input = [&](const Node& node) {
    const Node& maker = node.op == Op::Get ? *node.inputs[0] : node;
    return (maker.serial < start || node.inputs.empty()) && !generated_source(node);
  };

  std::vector<std::size_t> places;
  Values results;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Value& result = node_of(all[i]);
    if (!is_floating(result->dtype()) || result->size() == 0 || is_input(*result)) continue;
    places.push_back(i);
    results.push_back(result);
  }
  Values inputs = topological_order(results, is_input);
  std::erase_if(inputs, [&](const Value& node) { return !is_input(*node); });
  if (inputs.empty()) return all;
  try {
    results = with_recomputing_rule(results, inputs, nodes_of(arguments));
  } catch (const UnsupportedError&) {
    // It has no derivative with respect to some input, which is an error only if that is asked for.
    return all;
  }
  for (std::size_t i = 0; i < places.size(); ++i) all[places[i]] = array_of(results[i]);
  return all;
}

}  // namespace

Function remat(Function f) {
  return [f = std::move(f)](const Arrays& arguments) { return call_recomputed(f, arguments); };
}

}  // namespace tindra
