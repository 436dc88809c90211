#include "array/pure_trace.h"
#include "array/trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/scan.h"
#include "ir/weak.h"
#include "tindra/ops.h"
#include "tindra/transforms.h"
#include "transforms/guards.h"

namespace tindra {
namespace {

using namespace ir;
using transforms::choose;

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

void require_flag(std::string_view operation, std::string_view what, const Value& flag) {
  if (flag->dtype() != DType::Bool)
    fail<TypeError>(operation, ": received ", what, " of ", flag->dtype(), ", expected bool");
  if (!flag->shape().empty())
    fail(operation, ": received ", what, " of shape ", flag->shape(), ", expected a scalar");
}

// A traced body. The variables that it assigns are more carries, after the given ones.
struct TracedLoop {
  Values carries, parameters;
  Values results;  // The new carries, then the outputs.
  Variables assigned;

  // Assigns the variables, from the results of the whole loop.
  [[nodiscard]] Scanned finish(const Values& finals) const {
    const std::size_t given = carries.size() - assigned.size();
    for (std::size_t i = 0; i < assigned.size(); ++i)
      assigned[i].assign(array_of(finals[given + i]));
    return {arrays_of(part(finals, 0, given)), arrays_of(part(finals, carries.size()))};
  }
};

TracedLoop trace_loop(std::string_view operation, const Arrays& initial,
                      FunctionRef<Scanned(const Arrays&)> body) {
  TracedLoop loop{nodes_of(initial)};
  loop.parameters = parameters_like(loop.carries);
  Scanned iteration;
  const std::vector<Trace::Use> uses =
      Trace::run([&] { iteration = body(arrays_of(loop.parameters)); });
  Values next = nodes_of(iteration.carry);
  require_same_types(cat(operation, ": the carry that the body returns"), next, loop.carries);

  Values stand_ins, unchanging;
  for (const Trace::Use& use : uses) {
    (use.is_assigned() ? loop.parameters : stand_ins).push_back(use.parameter);
    (use.is_assigned() ? loop.carries : unchanging).push_back(node_of(use.variable.value()));
    if (!use.is_assigned()) continue;
    next.push_back(use.value);
    loop.assigned.push_back(use.variable);
  }
  loop.results = substitute(joined(next, nodes_of(iteration.outputs)), stand_ins, unchanging);
  return loop;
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
  Values wholes = nodes_of(inputs), rows;
  for (const Value& whole : wholes) rows.push_back(row_parameter(whole));
  const TracedLoop loop = trace_loop(
      "scan", initial, [&](const Arrays& carry) { return body(carry, arrays_of(rows)); });
  add_exact_rows(wholes, rows, loop.results);
  return loop.finish(ir::scan({.length = length, .reverse = options.reverse, .fuses = options.fuse},
                              loop.carries, wholes, joined(loop.parameters, rows), loop.results));
}

Arrays while_loop(const std::function<Array(const Arrays&)>& condition, const Function& body,
                  const Arrays& initial, std::optional<int64_t> max_steps) {
  if (max_steps && *max_steps < 0)
    fail("while_loop: received max_steps=", *max_steps, ", expected at least 0");
  // A derivative would keep every iteration's carry. Where none could, a count is bound enough.
  constexpr int64_t kMostKept = int64_t{1} << 40;
  if (max_steps && std::ranges::any_of(initial, [&](const Array& x) {
        return *max_steps > kMostKept / std::max<int64_t>(x.size(), 1);
      })) {
    return part(
        while_loop(
            [&](const Arrays& all) {
              const Array flag = condition(part(all, 1));
              require_flag("while_loop", "a condition", node_of(flag));
              return logical_and(all[0] > 0, flag);
            },
            [&](const Arrays& all) { return joined(Arrays{all[0] - 1}, body(part(all, 1))); },
            joined(Arrays{asarray(*max_steps, DType::Int64)}, initial)),
        1);
  }
  const auto with_flag = [&](const Arrays& state) {
    const Array flag = condition(state);
    require_flag("while_loop", "a condition", node_of(flag));
    return joined(Arrays{flag}, state);
  };
  const auto step = [&](const Arrays& carry) {
    const Arrays next = body(part(carry, 1));
    require_same_types("while_loop: the carry that the body returns", nodes_of(next),
                       nodes_of(initial));
    return with_flag(next);
  };
  const Arrays first = with_flag(initial);
  if (max_steps) {
    const TracedLoop loop = trace_loop("while_loop", first, [&](const Arrays& carry) {
      return Scanned{cond(
          carry[0], [&] { return step(carry); }, [&] { return carry; })};
    });
    const Values results = ir::scan({.length = *max_steps, .stops = true}, loop.carries, {},
                                    loop.parameters, loop.results);
    return part(loop.finish(results).carry, 1);
  }
  const std::uint64_t start = next_serial();
  const TracedLoop loop =
      trace_loop("while_loop", first, [&](const Arrays& carry) { return Scanned{step(carry)}; });
  const Values results =
      transforms::guarded_while(loop.carries, {loop.parameters, loop.results}, start);
  return part(loop.finish(results).carry, 1);
}

Arrays cond(const Array& predicate, const std::function<Arrays()>& if_true,
            const std::function<Arrays()>& if_false) {
  const Value& yes = node_of(predicate);
  require_flag("cond", "a predicate", yes);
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
