// Batching whole graphs, and so the primitives that hold one or have several results.
#include <algorithm>

#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/custom.h"
#include "ir/graph.h"
#include "ir/recurrence.h"
#include "ir/scan.h"
#include "ir/while_loop.h"
#include "transforms/attention_rules.h"
#include "transforms/batching.h"
#include "transforms/decompositions.h"
#include "transforms/guards.h"
#include "transforms/legalise.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// The instances of a value: a stack of them, or the one value that they all share.
struct Instances {
  Value value;
  bool stacked = false;
};

using Batch = std::vector<Instances>;

Values values_of(const Batch& batch) {
  Values values;
  for (const Instances& each : batch) values.push_back(each.value);
  return values;
}

Batch as_stacks(const Values& values) {
  Batch batch;
  for (const Value& value : values) batch.push_back({value, true});
  return batch;
}

// A node like `node`, with another body.
Values with_body(const Node& node, std::vector<Type> types, const Batch& operands,
                 const Batch& parameters, const Batch& results) {
  return make_results(node.op, std::move(types), values_of(operands), node.attributes,
                      std::make_shared<Graph>(Graph{values_of(parameters), values_of(results)}));
}

class Batcher {
 public:
  explicit Batcher(int64_t count) : count_(count) {}

  [[nodiscard]] Batch run(const Values& results, const Values& inputs, const Batch& given) const {
    NodeMap<Batch> done;  // One entry for each result.
    std::uint64_t oldest = UINT64_MAX;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      done[inputs[i].get()] = {given[i]};
      oldest = std::min(oldest, inputs[i]->serial);
    }
    const auto instances_of = [&](const Values& values) {
      Batch batch;
      for (const Value& value : values) {
        const auto found = done.find(value.get());
        batch.push_back(found == done.end() ? Instances{value} : found->second[0]);
      }
      return batch;
    };
    const auto is_leaf = [&](const Node& node) {
      return node.serial < oldest || done.contains(&node);
    };
    const auto is_changed = [&](const Value& x) { return done.contains(x.get()); };
    for (const Value& node : topological_order(results, is_leaf)) {
      if (is_leaf(*node) || std::ranges::none_of(node->inputs, is_changed)) continue;
      done.emplace(node.get(), node->op == Op::Get
                                   ? Batch{done[node->inputs[0].get()][node->as<Pick>().result]}
                                   : apply(*node, instances_of(node->inputs)));
    }
    return instances_of(results);
  }

  [[nodiscard]] Instances stack(const Instances& x) const {
    return x.stacked ? x : Instances{repeated(x.value, count_), true};
  }

 private:
  [[nodiscard]] Batch apply(const Node& node, const Batch& in) const {
    const bool several = has_several_results(node.op);
    if (std::ranges::none_of(in, &Instances::stacked)) {
      const Value copy = with_inputs(node, values_of(in));
      Batch shared;
      for (const Value& result : several ? results_of(copy) : Values{copy})
        shared.push_back({result});
      return shared;
    }
    if (!several) return {{single(node, in), true}};
    if (is_linalg(node.op)) return more_rows(node, in, std::vector(in.size(), false), node.results);
    switch (node.op) {
      case Op::Scan: return scan(node, in);
      case Op::While: return while_loop(node, in);
      case Op::Custom: return custom(node, in);
      case Op::Recurrence:
      case Op::RecurrenceGrad: return recurrence(node, in);
      case Op::Attention:
      case Op::AttentionGrad: {
        std::vector<bool> shared;
        for (const Instances& x : in) shared.push_back(!x.stacked);
        return as_stacks(batch_attention(node, values_of(in), shared, count_));
      }
      case Op::Callback: return one_by_one(node, in);
      default: fail<UnsupportedError>(op_name(node.op), " cannot be batched");
    }
  }

  [[nodiscard]] Value single(const Node& node, const Batch& in) const {
    Values stacks, shared;
    for (std::size_t i = 0; i < in.size(); ++i) {
      stacks.push_back(in[i].stacked ? in[i].value : nullptr);
      shared.push_back(in[i].stacked ? node.inputs[i] : in[i].value);
    }
    return shared == node.inputs ? batch(node, stacks, count_)
                                 : batch(*with_inputs(node, shared), stacks, count_);
  }

  [[nodiscard]] Instances parameter_for(const Value& one, bool stacked) const {
    return {parameter({one->dtype(), stacked ? with_leading(count_, one->shape()) : one->shape()}),
            stacked};
  }

  [[nodiscard]] Batch parameters_for(const Values& ones, const Batch& operands) const {
    Batch parameters;
    for (std::size_t i = 0; i < ones.size(); ++i)
      parameters.push_back(parameter_for(ones[i], operands[i].stacked));
    return parameters;
  }

  struct Body {
    Batch parameters, results;
  };

  // A loop's body, after stacking the operand of every carry that some iteration makes differ.
  Body settle_carries(const Graph& body, std::size_t carries, Batch& operands) const {
    for (;;) {
      const Batch parameters = parameters_for(body.parameters, operands);
      Batch results = run(body.results, body.parameters, parameters);
      bool grew = false;
      for (std::size_t i = 0; i < carries; ++i) {
        grew |= results[i].stacked && !operands[i].stacked;
        if (!results[i].stacked && !operands[i].stacked) continue;
        operands[i] = stack(operands[i]);
        results[i] = stack(results[i]);
      }
      if (!grew) return {parameters, results};
    }
  }

  [[nodiscard]] Batch scan(const Node& node, Batch operands) const {
    const auto& layout = node.as<ScanLayout>();
    // The loop's own axis comes before that of the instances.
    for (std::size_t i = layout.carries; i < layout.carries + layout.inputs; ++i) {
      if (operands[i].stacked) operands[i].value = swap_leading(operands[i].value);
    }
    const Body body = settle_carries(*node.body, layout.carries, operands);
    Batch results = joined(body.results, part(body.results, 0, layout.carries));
    std::vector<Type> types = types_of(values_of(results));
    for (std::size_t i = layout.carries; i < types.size(); ++i)
      types[i].shape = with_leading(layout.length, types[i].shape);
    const Values looped = with_body(node, types, operands, body.parameters, body.results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const bool by_iteration = i >= layout.carries && results[i].stacked;
      results[i].value = by_iteration ? swap_leading(looped[i]) : looped[i];
    }
    return results;
  }

  [[nodiscard]] Batch while_loop(const Node& node, Batch operands) const {
    const std::size_t carries = node.results.size();
    const Body body = settle_carries(*node.body, carries, operands);
    if (operands[0].stacked) return until_all_stop(*node.body, operands);
    Batch results = body.results;
    const Values looped =
        with_body(node, types_of(values_of(results)), operands, body.parameters, body.results);
    for (std::size_t i = 0; i < carries; ++i) results[i].value = looped[i];
    return results;
  }

  // A loop that goes on while any instance does. One that has stopped keeps its carries.
  [[nodiscard]] Batch until_all_stop(const Graph& body, Batch operands) const {
    const Value& running = body.parameters[0];
    Values masked = all_guarded(body.results, running);
    Values initial;
    for (std::size_t i = 0; i < masked.size(); ++i) {
      masked[i] = choose(running, masked[i], body.parameters[i]);
      initial.push_back(stack(operands[i]).value);
    }
    const auto with_any = [](const Values& carries) {
      return joined(Values{reduce(Op::Max, carries[0], {0})}, carries);
    };
    initial = with_any(initial);
    const Values parameters = parameters_like(initial);
    std::ranges::copy(as_stacks(part(parameters, 1)), operands.begin());
    const Values next = values_of(run(masked, body.parameters, operands));
    return as_stacks(part(ir::while_loop(initial, parameters, with_any(next)), 1));
  }

  [[nodiscard]] Batch custom(const Node& node, const Batch& operands) const {
    const Graph& body = *node.body;
    const std::size_t count = node.results.size();
    const Batch parameters =
        parameters_for(body.parameters, joined(as_stacks(Values(count)), operands));
    Batch results = run(body.results, body.parameters, parameters);
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = stack(results[i]);
      if (i < count || operands[i - count].stacked) continue;
      // A shared argument's cotangent is the sum over the instances.
      const Value& one = body.results[i];
      results[i] = {is_floating(one->dtype()) ? reduce(Op::Add, results[i].value, {0})
                                              : like(one, 0)};
    }
    return as_stacks(with_body(node, types_of(values_of(part(results, 0, count))), operands,
                               parameters, results));
  }

  // For a primitive whose operands, but for the shared `weights`, have independent rows. Only the
  // results that have such rows too mean anything, and `types` is empty for the others.
  [[nodiscard]] Batch more_rows(const Node& node, const Batch& in, const std::vector<bool>& weights,
                                const std::vector<Type>& types) const {
    Values operands;
    for (std::size_t i = 0; i < in.size(); ++i)
      operands.push_back(weights[i] ? in[i].value : merge_leading(stack(in[i]).value));
    std::vector<Type> merged = node.results;
    for (std::size_t i = 0; i < merged.size(); ++i) {
      if (!types[i].shape.empty()) merged[i].shape[0] *= count_;
    }
    Values results = make_results(node.op, merged, operands, node.attributes, node.body);
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = types[i].shape.empty()
                       ? nullptr
                       : reshape(results[i], with_leading(count_, types[i].shape));
    }
    return as_stacks(results);
  }

  [[nodiscard]] Batch one_by_one(const Node& node, const Batch& in) const {
    Values operands = values_of(in), stacks, rows;
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (!in[i].stacked) continue;
      stacks.push_back(in[i].value);
      rows.push_back(operands[i] = parameter(node.inputs[i]->type));
    }
    return as_stacks(ir::scan({count_}, {}, stacks, rows, results_of(with_inputs(node, operands))));
  }

  [[nodiscard]] Batch by_decomposition(const Node& node, const Batch& in) const {
    const Values operands = parameters_like(node.inputs);
    return run(decompose(with_inputs(node, operands)), operands, in);
  }

  [[nodiscard]] Batch recurrence(const Node& node, const Batch& in) const {
    std::vector<std::size_t> kernels{kRecurrentKernel};
    for (const Feed& feed : recurrence_layout(node).feeds) {
      if (feed.projected) kernels.push_back(feed.operand + 1);
    }
    std::vector<bool> weights(in.size());
    for (const std::size_t i : kernels) {
      if (in[i].stacked) return by_decomposition(node, in);
      weights[i] = true;
    }
    if (node.op == Op::Recurrence) return more_rows(node, in, weights, node.results);
    // A kernel's cotangent is a sum over rows, which must not run across instances.
    std::vector<Type> types = node.results;
    for (const std::size_t i : kernels) types[i - 1] = {};
    Batch results = more_rows(node, in, weights, types);
    const Batch apart = by_decomposition(node, in);
    for (const std::size_t i : kernels) results[i - 1] = apart[i - 1];
    return results;
  }

  int64_t count_;
};

}  // namespace

Values batch_all(const Values& results, const Values& inputs, const Values& stacks, int64_t count) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Type expected{inputs[i]->dtype(), with_leading(count, inputs[i]->shape())};
    if (stacks.at(i)->type != expected)
      fail("batch: received a stack of ", stacks[i]->type, ", expected ", expected);
  }
  Values all;
  if (count == 0) {
    for (const Value& result : results) all.push_back(repeated(like(result, 0), 0));
    return all;
  }
  legalise(results);
  const Batcher batcher(count);
  for (const Instances& result : batcher.run(results, inputs, as_stacks(stacks)))
    all.push_back(batcher.stack(result).value);
  return all;
}

}  // namespace tindra::transforms
