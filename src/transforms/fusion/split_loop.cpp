#include "transforms/fusion/split_loop.h"

#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/recurrence.h"
#include "transforms/batching.h"
#include "transforms/fusion/fuse_cycle.h"

namespace tindra::transforms {
namespace {

using namespace ir;

// A cycle that cannot be fused, as a loop of its own.
CycleResults loop_over(Iteration& iteration, const Cycle& cycle, const std::string& why) {
  Values initial, parameters, given;
  for (const std::size_t i : cycle.carries) {
    initial.push_back(iteration.initial[i]);
    parameters.push_back(iteration.carries[i]);
  }
  for (const Value& node : iteration.order) {
    for (const Value& input : cycle.nodes.contains(node.get()) ? node->inputs : Values{}) {
      if (iteration.varies(input) && !cycle.nodes.contains(input.get())) position_of(given, input);
    }
  }
  Values inputs;
  for (const Value& x : given) inputs.push_back(iteration.stacked(x));
  const Values rows = parameters_like(given);
  const Values body =
      substitute(joined(part(cycle.exports, 0, initial.size()), cycle.exports), given, rows);
  const Values results = scan({.length = iteration.length,
                               .reverse = iteration.reverse,
                               .why_unfused = cycle.has_products ? why : ""},
                              initial, inputs, joined(parameters, rows), body);
  return {part(results, initial.size()), part(results, 0, initial.size())};
}

// `x` for the rows that `seen` says have had an unmasked turn, and `initial` for the rest.
Value unless_unseen(const Value& seen, const Value& x, const Value& initial) {
  const Value wide =
      broadcast(reshape(seen, {seen->size(), 1}), {seen->size(), x->size() / seen->size()});
  return select(reshape(wide, x->shape()), x, broadcast(initial, x->shape()));
}

class Splitter {
 public:
  explicit Splitter(Iteration& iteration)
      : iteration_(iteration), finals_(iteration_.carries.size()) {}

  Values run(const std::vector<Cycle>& cycles) {
    const bool masked =
        std::ranges::any_of(cycles, [](const Cycle& c) { return c.mask != nullptr; });
    const bool has_products = std::ranges::any_of(cycles, &Cycle::has_products);
    Unfusable refusal{"no product lies on a cycle of its state"};
    bool is_worth_it = false;
    for (const Cycle& cycle : cycles) {
      if (add_without_loop(cycle)) {
        is_worth_it |= !has_products;
        continue;
      }
      try {
        add(cycle, fuse_cycle(iteration_, cycle));
        // Fusing only a sum beside the cell would leave the slow part as it was.
        is_worth_it |= cycle.has_products || !has_products;
      } catch (const Unfusable& error) {
        // A plain loop would compute with what a masked recurrence has skipped.
        if (masked) throw;
        if (cycle.has_products) refusal = error;
        add(cycle, loop_over(iteration_, cycle, error.why));
      }
    }
    if (!is_worth_it) throw Unfusable(refusal);
    return results();
  }

  Values run_plainly(const std::vector<Cycle>& cycles, const std::string& why) {
    for (const Cycle& cycle : cycles) {
      if (!add_without_loop(cycle)) add(cycle, loop_over(iteration_, cycle, why));
    }
    return results();
  }

 private:
  Values results() {
    Values all = finals_;
    for (const Value& output : iteration_.outputs) all.push_back(iteration_.stacked(output));
    return all;
  }

  bool add_without_loop(const Cycle& cycle) {
    return cycle.carries.size() == 1 && (add_fixed(cycle) || add_twin(cycle) || add_delay(cycle));
  }

  // A value that a cycle has carried from turn to turn.
  struct Carried {
    Value value, mask, stack, initial, final;
  };

  // The next three take single carries that need no loop. This one never changes.
  bool add_fixed(const Cycle& cycle) {
    if (cycle.exports[0] != iteration_.carries[cycle.carries[0]]) return false;
    const Value& initial = iteration_.initial[cycle.carries[0]];
    add({.carries = cycle.carries, .exports = {cycle.exports[0]}},
        {{repeated(initial, iteration_.length)}, {initial}});
    return true;
  }

  // It takes the same values as an earlier carry, as a layer's last output does.
  bool add_twin(const Cycle& cycle) {
    const auto twin = std::ranges::find_if(carried_, [&](const Carried& c) {
      return c.value == cycle.exports[0] && c.mask == cycle.mask;
    });
    if (twin == carried_.end()) return false;
    const Value& initial = iteration_.initial[cycle.carries[0]];
    const bool start_alike =
        uniform_value(initial) && uniform_value(initial) == uniform_value(twin->initial);
    const Value final =
        !cycle.mask || start_alike
            ? twin->final
            : unless_unseen(reduce(Op::Max, flags(cycle), {0}), twin->final, initial);
    add(cycle, {{twin->stack}, {final}});
    return true;
  }

  // It does not depend on itself, so it is a known value one iteration later.
  bool add_delay(const Cycle& cycle) {
    if (!cycle.nodes.empty()) return false;
    const Value stack = iteration_.stacked(cycle.exports[0]);
    const Value last = slice_axis(stack, 0, iteration_.reverse ? 0 : iteration_.length - 1, 1);
    add(cycle, {{stack}, {reshape(last, cycle.exports[0]->shape())}});
    return true;
  }

  Value flags(const Cycle& cycle) {
    return reshape(iteration_.stacked(cycle.mask), {iteration_.length, cycle.rows});
  }

  void add(const Cycle& cycle, const CycleResults& results) {
    for (std::size_t i = 0; i < cycle.exports.size(); ++i) {
      if (cycle.nodes.contains(cycle.exports[i].get()))
        iteration_.give(cycle.exports[i], results.stacks[i]);
    }
    for (std::size_t i = 0; i < cycle.carries.size(); ++i) {
      const std::size_t carry = cycle.carries[i];
      const Value& initial = iteration_.initial[carry];
      finals_[carry] = results.finals[i];
      Value after = results.stacks[i];
      if (!cycle.nodes.empty())
        carried_.push_back({cycle.exports[i], cycle.mask, after, initial, finals_[carry]});
      if (cycle.mask && uniform_value(initial) != 0.0) {
        const Value seen = steps_seen(flags(cycle), 0, iteration_.reverse);
        after = unless_unseen(seen, after, initial);
      }
      if (cycle.nodes.contains(iteration_.next[carry].get()))
        iteration_.give(iteration_.next[carry], after);
      const Value first = repeated(initial, 1);
      const Value rest =
          slice_axis(after, 0, iteration_.reverse && iteration_.length > 1, iteration_.length - 1);
      iteration_.give(iteration_.carries[carry],
                      concat(iteration_.reverse ? Values{rest, first} : Values{first, rest}, 0));
    }
  }

  Iteration& iteration_;
  Values finals_;
  std::vector<Carried> carried_;
};

}  // namespace

Values split_loop(Iteration& iteration, const std::vector<Cycle>& cycles) {
  return Splitter(iteration).run(cycles);
}

Values hoist_from_loop(Iteration& iteration, const std::vector<Cycle>& cycles,
                       const std::string& why) {
  return Splitter(iteration).run_plainly(cycles, why);
}

}  // namespace tindra::transforms
