#include "compiler/in_place/buffers.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/interrupts.h"
#include "core/vectors.h"
#include "ir/builder.h"

namespace tindra::compiler {
namespace {

using backend::kNone;

std::vector<int> buffers_needed(const Group& group) {
  std::vector<int> buffers;
  for (const Group::Read& read : group.reads) position_of(buffers, read.buffer);
  if (group.scatters_into != kNone) position_of(buffers, group.scatters_into);
  return buffers;
}

// A topological sort in which a scatter also waits for the groups that it would spoil. If nothing
// else can go on, those need the scatter's result, and it gets a copy instead.
class ScatterPlacer {
 public:
  ScatterPlacer(Groups& all, const Updates& updates)
      : all_(all),
        given_(std::exchange(all.groups, {})),
        guarded_(updates.guarded),
        readers_(all.bytes.size()),
        writers_left_(all.bytes.size()),
        first_states_(all.bytes.size()),
        inputs_left_(given_.size()),
        numbers_(given_.size(), kNone),
        waiters_(given_.size()) {
    std::iota(first_states_.begin(), first_states_.end(), 0);
    all_.homes = first_states_;
    for (const Group& group : given_)
      for (const int buffer : written_buffers(group)) ++writers_left_[buffer];
    for (int i = 0; i < std::ssize(given_); ++i) {
      for (const int buffer : buffers_needed(given_[i])) {
        readers_[buffer].push_back(i);
        inputs_left_[i] += writers_left_[buffer] > 0;
      }
      if (inputs_left_[i] == 0) ready_.insert(i);
      if (given_[i].checks_indices) checkers_.push_back(i);
      if (given_[i].updates != kNone) replaced_.insert(given_[i].updates);
    }
  }

  void run() {
    while (!ready_.empty() || !waiting_.empty()) {
      check_for_interrupt();
      const bool is_stuck = ready_.empty();
      std::set<int>& from = is_stuck ? waiting_ : ready_;
      const int i = from.extract(from.begin()).value();
      if (given_[i].scatters_into == kNone) {
        // It stays unplaced, so that no later scatter writes over that value.
        if (!is_needless(given_[i])) add(i);
      } else if (is_stuck || !may_overwrite(i)) {
        add_with_copy(i);
      } else {
        try_in_place(i);
      }
    }
    for (std::size_t buffer = 0; buffer < first_states_.size(); ++buffer)
      all_.homes[buffer] = all_.homes[first_states_[buffer]];
  }

 private:
  [[nodiscard]] int home_of(int buffer) const { return all_.homes[first_states_[buffer]]; }

  [[nodiscard]] bool may_overwrite(int i) const {
    const Group& group = given_[i];
    const int home = home_of(group.scatters_into);
    if (std::ranges::count(group.reads, group.scatters_into, &Group::Read::buffer) > 0)
      return false;
    return home >= all_.first_temporary ||
           (replaced_.contains(home) && group.root.buffer >= all_.first_temporary);
  }

  void try_in_place(int i) {
    Group& group = given_[i];
    const int old = group.scatters_into;
    const bool is_guarded = guarded_ && home_of(old) < all_.first_result;
    std::vector<int> earlier = readers_[old];
    std::erase(earlier, i);
    if (is_guarded) extend(earlier, checkers_);
    // The last is the likeliest to be placed last, so it is seldom looked at again.
    const auto pending = std::find_if(earlier.rbegin(), earlier.rend(),
                                      [&](int other) { return numbers_[other] == kNone; });
    if (pending != earlier.rend()) {
      waiters_[*pending].push_back(i);
      waiting_.insert(i);
      return;
    }
    for (const int other : earlier) group.follows.push_back(numbers_[other]);
    group.reads.push_back({old, false});
    group.root.guarded = is_guarded;
    first_states_[group.root.buffer] = first_states_[old];
    if (group.root.buffer < all_.first_temporary)
      all_.homes[first_states_[old]] = group.root.buffer;
    add(i);
  }

  void add_with_copy(int i) {
    Group& group = given_[i];
    const ir::Value old = ir::parameter({group.root.value->dtype(), {group.root.buffer_size}});
    const int copy = static_cast<int>(all_.bytes.size());
    all_.stored[old.get()] = group.scatters_into;
    all_.groups.push_back(
        {.root = {.value = old, .buffer = copy}, .reads = {{group.scatters_into, false}}});
    all_.bytes.push_back(old->type.bytes());
    all_.homes.push_back(group.root.buffer);
    first_states_.push_back(copy);
    first_states_[group.root.buffer] = copy;
    group.reads.push_back({copy, false});
    add(i);
  }

  // Whether it would copy a parameter's new value to where a scatter has left it already.
  [[nodiscard]] bool is_needless(const Group& group) const {
    if (group.updates == kNone) return false;
    const ir::Node* value = group.root.value.get();
    while (value->op == ir::Op::Reshape) value = value->inputs[0].get();
    return value->op == ir::Op::Scatter && home_of(all_.stored.at(value)) == group.updates;
  }

  void add(int i) {
    const Group& group = given_[i];
    numbers_[i] = static_cast<int>(all_.groups.size());
    all_.groups.push_back(group);
    for (const int buffer : written_buffers(group)) {
      if (--writers_left_[buffer] > 0) continue;
      for (const int reader : readers_[buffer])
        if (--inputs_left_[reader] == 0) ready_.insert(reader);
    }
    for (const int waiter : waiters_[i])
      if (waiting_.erase(waiter) > 0) ready_.insert(waiter);
  }

  Groups& all_;
  std::vector<Group> given_;
  bool guarded_;
  // Of each buffer. Those that are states of one array share their first, which holds their home.
  std::vector<std::vector<int>> readers_;
  std::vector<int> writers_left_, first_states_;
  // Of each given group.
  std::vector<int> inputs_left_, numbers_;
  std::vector<std::vector<int>> waiters_;
  std::vector<int> checkers_;
  std::set<int> ready_, waiting_, replaced_;
};

}  // namespace

void place_scatters(Groups& groups, const Updates& updates) {
  if (std::ranges::count(groups.groups, kNone, &Group::scatters_into) < std::ssize(groups.groups))
    ScatterPlacer(groups, updates).run();
}

void move_to_homes(Plan& plan, const std::vector<int>& homes) {
  if (homes.empty()) return;
  const auto move = [&](int& buffer) { buffer = buffer == kNone ? kNone : homes[buffer]; };
  const auto move_loop = [&](backend::Loop& loop) {
    for (backend::Instruction& instruction : loop.instructions) move(instruction.access.buffer);
    for (backend::Store& store : loop.stores) move(store.access.buffer);
  };
  for (backend::Stage& stage : plan.stages) {
    for (backend::Task& task : stage) {
      move_loop(task.loop);
      if (task.epilogue) move_loop(*task.epilogue);
      for (backend::Operand& operand : task.operands) move(operand.buffer);
      for (int& result : task.results) move(result);
    }
  }
}

}  // namespace tindra::compiler
