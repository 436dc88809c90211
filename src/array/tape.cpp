#include "array/tape.h"

#include <algorithm>

#include "array/pure_trace.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "transforms/autodiff.h"

namespace tindra {

std::vector<Tape*>& Tape::recording() {
  thread_local std::vector<Tape*> tapes;
  return tapes;
}

void Tape::start() {
  if (switches_.size() % 2 == 1) fail("tape: it is recording already");
  watch_.resume();
  trace_ = Trace::current();
  switches_.push_back(ir::next_serial());
  recording().push_back(this);
}

void Tape::stop() {
  if (std::erase(recording(), this) == 0) fail("tape: it is not recording on this thread");
  switches_.push_back(ir::next_serial());
  watch_.pause();
}

ir::Value Tape::watched_copy(const ir::Value& x) {
  copies_.push_back(ir::unary(ir::Op::Copy, x));
  copies_.back()->is_watched = true;
  return copies_.back();
}

// Each tape that watches an array adds a copy, so ours may lie under those of others.
ir::Value Tape::own_copy(ir::Value x) const {
  for (; x->op == ir::Op::Copy && x->is_watched; x = x->inputs[0]) {
    if (std::ranges::find(copies_, x) != copies_.end()) return x;
  }
  return nullptr;
}

Array Tape::watch(const Array& x) {
  if (!is_floating(x.dtype()) || own_copy(node_of(x))) return x;
  return array_of(watched_copy(node_of(x)));
}

bool Tape::has_read(const Variable& variable) const {
  return reads_.contains(detail::Access::state(variable).get());
}

ir::Value Tape::read(const Variable& variable, ir::Value value) {
  if (!is_floating(value->dtype())) return value;
  for (Tape* tape : recording()) {
    // A loop's body reads a stand-in. The loop itself then reads the variable.
    if (tape->trace_ != Trace::current()) continue;
    Reads& reads =
        tape->reads_.try_emplace(detail::Access::state(variable).get(), Reads{variable, {}, {}})
            .first->second;
    if (reads.latest != value) reads.copies.push_back(tape->watched_copy(value));
    reads.latest = std::exchange(value, reads.copies.back());
  }
  return value;
}

bool Tape::was_recording(std::uint64_t serial) const {
  return (std::ranges::upper_bound(switches_, serial) - switches_.begin()) % 2 == 1;
}

// The nodes behind `targets` that were made while it was stopped.
ir::Values Tape::unrecorded(const ir::Values& targets) const {
  const auto is_recorded = [&](const ir::Value& x) { return was_recording(x->serial); };
  if (switches_.size() <= 2 && std::ranges::all_of(targets, is_recorded)) return {};
  ir::Values order = ir::topological_order(targets, [&](const ir::Node& node) {
    return !node.is_watched || node.serial < switches_[0];
  });
  std::ranges::reverse(order);
  // Legalising puts new nodes under old ones, so a node is taken to be as old as its oldest user.
  ir::NodeMap<std::uint64_t> made;
  for (const ir::Value& node : order) made[node.get()] = node->serial;
  ir::Values found;
  for (const ir::Value& node : order) {
    const std::uint64_t time = made[node.get()];
    if (node->is_watched && !was_recording(time) && !ir::has_several_results(node->op))
      found.push_back(node);
    for (const ir::Value& input : node->inputs)
      made[input.get()] = std::min(made[input.get()], time);
  }
  return found;
}

std::vector<std::optional<Array>> Tape::gradient(const Arrays& targets, const Arrays& cotangents,
                                                 const std::vector<Source>& sources) const {
  const ir::Values outputs = nodes_of(targets), seeds = nodes_of(cotangents);
  require_same_types("gradient: the list of cotangents", seeds, outputs);
  std::vector<std::optional<Array>> gradients(sources.size());
  if (copies_.empty()) return gradients;
  const QuietGrowth growth(1.0 / 8);
  const ir::Values constants = unrecorded(outputs);

  // A pull-back stops at its inputs, so a source that depends on others needs one of its own.
  struct Pass {
    ir::Values inputs;
    std::vector<std::size_t> owners;
  };
  std::vector<Pass> passes(1);
  const auto add = [&](const ir::Value& node, std::size_t source) {
    const bool is_inner =
        std::ranges::any_of(transforms::are_active(node->inputs, copies_), std::identity());
    Pass& pass = is_inner ? passes.emplace_back() : passes[0];
    pass.inputs.push_back(node);
    pass.owners.push_back(source);
  };
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (const auto& variable = sources[i].variable) {
      const auto found = reads_.find(detail::Access::state(*variable).get());
      if (found == reads_.end()) continue;
      extend(passes[0].inputs, found->second.copies);
      passes[0].owners.resize(passes[0].inputs.size(), i);
    } else if (const auto& array = sources[i].array) {
      const ir::Value own = own_copy(node_of(*array));
      if (own || transforms::are_active({node_of(*array)}, copies_)[0])
        add(own ? own : node_of(*array), i);
    }
  }

  ir::Values totals(sources.size());
  for (const auto& [inputs, owners] : passes) {
    if (inputs.empty()) continue;
    const ir::Values pulled = transforms::pull_back(outputs, seeds, joined(inputs, constants));
    for (std::size_t i = 0; i < inputs.size(); ++i)
      totals[owners[i]] = transforms::add_cotangents(totals[owners[i]], pulled[i]);
  }
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (totals[i]) gradients[i] = array_of(totals[i]);
  }
  return gradients;
}

}  // namespace tindra
