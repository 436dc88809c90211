#include "array/trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "tindra/transforms.h"
#include "transforms/fusion/fused_scan.h"
#include "transforms/guards.h"

namespace tindra {
namespace {

using namespace ir;
using transforms::choose;

void require_same_types(std::string_view what, const Values& received, const Values& expected) {
  if (received.size() != expected.size()) {
    fail(what, " has ", received.size(), " arrays, expected ", expected.size());
  }
  for (std::size_t i = 0; i < received.size(); ++i) {
    if (received[i]->type == expected[i]->type) continue;
    const std::string message =
        cat(what, " has ", received[i]->type, " at position ", i, ", expected ", expected[i]->type);
    if (received[i]->shape() == expected[i]->shape()) throw TypeError(message);
    throw ValueError(message);
  }
}

int64_t scan_length(const Arrays& inputs, std::optional<int64_t> length) {
  for (const Array& input : inputs) {
    if (input.ndim() == 0) fail("scan: received a scalar input, expected one with a first axis");
    if (length && input.shape()[0] != *length) {
      fail("scan: received an input of shape ", input.shape(), ", expected a first axis of ",
           *length);
    }
    length = input.shape()[0];
  }
  if (!length || *length < 0) fail("scan: expected inputs, or a length that is not negative");
  return *length;
}

// A branch's results, and then the values that it assigned to `assigned`.
struct Branch {
  Values values;
  Variables assigned;
};

// Traces `f` so that it has no effect unless `taken`.
Branch trace_branch(const std::function<Arrays()>& f, const Value& taken) {
  const std::uint64_t start = next_serial();
  Branch branch;
  const std::vector<Trace::Use> uses = Trace::run([&] { branch.values = nodes_of(f()); });
  NodeMap<Value> variables;
  for (const Trace::Use& use : uses) {
    variables[use.parameter.get()] = node_of(use.variable.value());
    if (!use.is_assigned()) continue;
    branch.values.push_back(use.value);
    branch.assigned.push_back(use.variable);
  }
  const auto is_outside = [&](const Node& node) {
    return node.serial < start || variables.contains(&node);
  };
  branch.values =
      rewrite(branch.values, is_outside, [&](const Value& old, const Value& node) -> Values {
        if (is_outside(*old)) {
          const Value x = variables.contains(old.get()) ? variables[old.get()] : old;
          // The value is x either way, but the cotangent gets through only when taken.
          const bool smooth = is_floating(x->dtype()) && !generated_source(*x);
          return {smooth ? choose(taken, x, unary(Op::StopGradient, x)) : x};
        }
        return transforms::guarded(node, taken);
      });
  return branch;
}

}  // namespace

Scanned scan(const std::function<Scanned(const Arrays&, const Arrays&)>& body,
             const Arrays& initial, const Arrays& inputs, const ScanOptions& options) {
  const int64_t length = scan_length(inputs, options.length);
  Values carries = nodes_of(initial);
  Values carry_parameters = parameters_like(carries);
  Values rows;
  for (const Array& input : inputs)
    rows.push_back(parameter({input.dtype(), without_leading(input.shape())}));

  Scanned turn;
  const std::vector<Trace::Use> uses =
      Trace::run([&] { turn = body(arrays_of(carry_parameters), arrays_of(rows)); });
  Values next = nodes_of(turn.carry);
  require_same_types("scan: the carry that the body returns", next, carries);

  // Variables that the body assigns are more carries; the rest are the same at every turn.
  Variables assigned;
  Values stand_ins, unchanging;
  for (const Trace::Use& use : uses) {
    (use.is_assigned() ? carry_parameters : stand_ins).push_back(use.parameter);
    (use.is_assigned() ? carries : unchanging).push_back(node_of(use.variable.value()));
    if (!use.is_assigned()) continue;
    next.push_back(use.value);
    assigned.push_back(use.variable);
  }
  const Values results = (options.fuse ? transforms::fused_scan : ir::scan)(
      {length, options.reverse}, carries, nodes_of(inputs), joined(carry_parameters, rows),
      substitute(joined(next, nodes_of(turn.outputs)), stand_ins, unchanging));
  for (std::size_t i = 0; i < assigned.size(); ++i)
    assigned[i].assign(array_of(results[initial.size() + i]));
  return {arrays_of(part(results, 0, initial.size())), arrays_of(part(results, carries.size()))};
}

Arrays cond(const Array& predicate, const std::function<Arrays()>& if_true,
            const std::function<Arrays()>& if_false) {
  const Value& yes = node_of(predicate);
  if (yes->dtype() != DType::Bool)
    fail<TypeError>("cond: received a predicate of ", yes->dtype(), ", expected bool");
  if (!yes->shape().empty())
    fail("cond: received a predicate of shape ", yes->shape(), ", expected a scalar");
  const Value no = binary(Op::Equal, yes, like(yes, 0));
  const Branch first = trace_branch(if_true, yes);
  const Branch second = trace_branch(if_false, no);
  const auto results_of = [](const Branch& b) {
    return part(b.values, 0, b.values.size() - b.assigned.size());
  };
  Values results = results_of(first);
  require_same_types("cond: the second branch's result", results_of(second), results);

  for (const auto& [branch, taken] : {std::pair(&first, yes), std::pair(&second, no)}) {
    for (std::size_t i = 0; i < branch->assigned.size(); ++i) {
      const Variable& variable = branch->assigned[i];
      variable.assign(
          array_of(choose(taken, branch->values[results.size() + i], node_of(variable.value()))));
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = choose(yes, results[i], second.values[i]);
  }
  return arrays_of(results);
}

}  // namespace tindra
