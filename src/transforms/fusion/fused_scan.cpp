#include "transforms/fusion/fused_scan.h"

#include "core/vectors.h"
#include "ir/builder.h"
#include "transforms/batching.h"
#include "transforms/fusion/cycles.h"
#include "transforms/fusion/fuse_cycle.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// A cycle that cannot be fused, as a loop of its own.
CycleResults loop_over(Turn& turn, const Cycle& cycle, const std::string& why) {
  Values initial, parameters, given;
  for (const std::size_t i : cycle.carries) {
    initial.push_back(turn.initial[i]);
    parameters.push_back(turn.carries[i]);
  }
  for (const Value& node : turn.order) {
    for (const Value& input : cycle.nodes.contains(node.get()) ? node->inputs : Values{}) {
      if (turn.varies(input) && !cycle.nodes.contains(input.get())) position_of(given, input);
    }
  }
  Values inputs;
  for (const Value& x : given) inputs.push_back(turn.stacked(x));
  const Values rows = parameters_like(given);
  const Values body =
      substitute(joined(part(cycle.exports, 0, initial.size()), cycle.exports), given, rows);
  const Values results = scan({.length = turn.length,
                               .reverse = turn.reverse,
                               .why_unfused = cycle.has_products ? why : ""},
                              initial, inputs, joined(parameters, rows), body);
  return {part(results, initial.size()), part(results, 0, initial.size())};
}

// Runs a loop's cycles one after another.
class Splitter {
 public:
  explicit Splitter(Turn turn) : turn_(std::move(turn)), finals_(turn_.carries.size()) {}

  Values run(const std::vector<Cycle>& cycles) {
    const bool masked =
        std::ranges::any_of(cycles, [](const Cycle& c) { return c.mask != nullptr; });
    const bool has_products = std::ranges::any_of(cycles, &Cycle::has_products);
    Unfusable refusal;
    bool gains = false;
    for (const Cycle& cycle : cycles) {
      if (add_copy(cycle)) continue;
      try {
        add(cycle, fuse_cycle(turn_, cycle));
        gains |= cycle.has_products || !has_products;
      } catch (const Unfusable& error) {
        if (masked) throw;
        if (cycle.has_products) refusal = error;
        add(cycle, loop_over(turn_, cycle, error.why));
      }
    }
    if (!gains) throw Unfusable(refusal);
    Values results = finals_;
    for (const Value& output : turn_.outputs) results.push_back(turn_.stacked(output));
    return results;
  }

 private:
  // A value that a cycle has carried from turn to turn.
  struct Carried {
    Value value, mask, stack, initial, final;
  };

  // A carry that only keeps a value computed elsewhere, such as the last output, needs no loop.
  bool add_copy(const Cycle& cycle) {
    if (cycle.carries.size() > 1) return false;
    const Value& value = cycle.exports[0];
    if (value == turn_.carries[cycle.carries[0]]) {
      const Value& initial = turn_.initial[cycle.carries[0]];
      add({.carries = cycle.carries, .exports = {value}},
          {{repeated(initial, turn_.length)}, {initial}});
      return true;
    }
    const auto twin = std::ranges::find_if(
        carried_, [&](const Carried& c) { return c.value == value && c.mask == cycle.mask; });
    if (twin != carried_.end() && (cycle.mask || cycle.nodes.empty())) {
      const Value& initial = turn_.initial[cycle.carries[0]];
      const bool start_alike =
          uniform_value(initial) && uniform_value(initial) == uniform_value(twin->initial);
      const Value final =
          !cycle.mask || start_alike
              ? twin->final
              : unless_unseen(reduce(Op::Max, flags(cycle), {0}), twin->final, initial);
      add(cycle, {{twin->stack}, {final}});
      return true;
    }
    if (!cycle.nodes.empty()) return false;
    const Value stack = turn_.stacked(value);
    add(cycle,
        {{stack},
         {reshape(slice_axis(stack, 0, turn_.reverse ? 0 : turn_.length - 1, 1), value->shape())}});
    return true;
  }

  Value flags(const Cycle& cycle) {
    return reshape(turn_.stacked(cycle.mask), {turn_.length, cycle.rows});
  }

  // `x` for the rows that have had an unmasked turn, which `seen` says, and else `initial`.
  static Value unless_unseen(const Value& seen, const Value& x, const Value& initial) {
    const Value wide =
        broadcast(reshape(seen, {seen->size(), 1}), {seen->size(), x->size() / seen->size()});
    return select(reshape(wide, x->shape()), x, broadcast(initial, x->shape()));
  }

  [[nodiscard]] Value in_order_of_turns(const Value& x) const {
    return turn_.reverse ? slice_axis(x, 0, turn_.length - 1, turn_.length, -1) : x;
  }

  void add(const Cycle& cycle, const CycleResults& results) {
    for (std::size_t i = 0; i < cycle.exports.size(); ++i) {
      if (cycle.nodes.contains(cycle.exports[i].get()))
        turn_.give(cycle.exports[i], results.stacks[i]);
    }
    for (std::size_t i = 0; i < cycle.carries.size(); ++i) {
      const std::size_t carry = cycle.carries[i];
      const Value& initial = turn_.initial[carry];
      finals_[carry] = results.finals[i];
      Value after = results.stacks[i];
      if (!cycle.nodes.empty())
        carried_.push_back({cycle.exports[i], cycle.mask, after, initial, finals_[carry]});
      if (cycle.mask && uniform_value(initial) != 0.0) {
        const Value seen =
            in_order_of_turns(cumulative(Op::Max, in_order_of_turns(flags(cycle)), 0));
        after = unless_unseen(seen, after, initial);
      }
      if (cycle.nodes.contains(turn_.next[carry].get())) turn_.give(turn_.next[carry], after);
      const Value first = repeated(initial, 1);
      const Value rest = slice_axis(after, 0, turn_.reverse && turn_.length > 1, turn_.length - 1);
      turn_.give(turn_.carries[carry],
                 concat(turn_.reverse ? Values{rest, first} : Values{first, rest}, 0));
    }
  }

  Turn turn_;
  Values finals_;
  std::vector<Carried> carried_;
};

bool multiplies_state(const Turn& turn) {
  return std::ranges::any_of(turn.order, [&](const Value& node) {
    return node->op == Op::Matmul && turn.carries_in(node->inputs[0]) &&
           !turn.varies(node->inputs[1]) && node->size() > 0;
  });
}

// A loop with no product is fused only if it looks like a layer: a batch of states that is fed as
// much as it holds. Otherwise its states at every turn might be far more memory than it ever used.
bool is_elementwise_layer(const Turn& turn) {
  int64_t fed = 0, held = 0;
  for (const Value& node : turn.order) {
    if (!turn.carries_in(node) && (node->op == Op::Parameter || node->op == Op::Matmul))
      fed += node->size();
  }
  for (const Value& carry : turn.carries) {
    if (carry->shape().size() != 2) return false;
    held += carry->size();
  }
  return held <= 8 * fed;
}

}  // namespace

Values fused_scan(const ScanLayout& layout, const Values& carries, const Values& inputs,
                  const Values& parameters, const Values& results) {
  if (layout.length == 0 || carries.empty() || carries.size() > kMostCarries)
    return scan(layout, carries, inputs, parameters, results);
  const Turn turn(layout, carries, inputs, parameters, results);
  const std::vector<Cycle> cycles = find_cycles(turn);
  ScanLayout plain = layout;
  if (std::ranges::any_of(cycles, &Cycle::has_products) || is_elementwise_layer(turn)) {
    for (const std::vector<Cycle>& attempt : {with_masks(turn, cycles), cycles}) {
      try {
        if (!attempt.empty()) return Splitter(turn).run(attempt);
      } catch (const Unfusable& error) {
        if (multiplies_state(turn)) plain.why_unfused = error.why;
      }
    }
  }
  return scan(plain, carries, inputs, parameters, results);
}

}  // namespace tindra::transforms
