// Turns graphs into bytecode, and keeps the memory and the tables that it refers to.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "backends/cpu/aligned_memory.h"
#include "backends/cpu/bytecode_calls.h"
#include "runtime/executable.h"

namespace tindra::cpu {

// Where a value is. Its memory may be given to another once no slot has the lease.
struct Slot {
  char* at = nullptr;
  std::shared_ptr<char> lease;
  bool is_constant = false;  // Known as the code is written.
  bool is_own = false;       // Whether it may be overwritten at its last use.
  // In place of `at`, for an array that is elsewhere at each run. Only its rows can be reached.
  char* const* far = nullptr;
};
using Slots = std::vector<Slot>;

class SlotMemory {
 public:
  char* forever(int64_t bytes) {
    bytes = round_up(bytes, kLine);
    if (bytes > left_ || !next_) {
      left_ = std::max<int64_t>(bytes, 16 << 10);
      next_ = blocks_.emplace_back().reserve(left_);
    }
    left_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

  // The last freed is the likeliest to be in the cache.
  Slot lend(int64_t bytes) {
    std::vector<char*>& free = free_[round_up(bytes, kLine)];
    if (free.empty()) free.push_back(forever(bytes));
    char* at = free.back();
    free.pop_back();
    return {at, std::shared_ptr<char>(at, [&free](char* back) { free.push_back(back); }), false,
            true};
  }

 private:
  static constexpr int64_t kLine = 64;

  std::deque<AlignedMemory> blocks_;
  std::map<int64_t, std::vector<char*>> free_;
  char* next_ = nullptr;
  int64_t left_ = 0;
};

class BytecodeWriter {
 public:
  // It gives up on a graph that would compute or copy more than `most` elements at once, or that
  // has a loop, unless `most` is left as it is.
  explicit BytecodeWriter(backend::Device& device, int64_t most = INT64_MAX);

  SlotMemory& memory() { return memory_; }
  [[nodiscard]] bool gave_up() const { return gave_up_; }

  // Returns where the results are.
  Slots write(Calls& calls, const ir::Graph& graph, const Slots& arguments);
  // A Repeat's body, which leaves the new carries in their arguments.
  Calls write_iteration(const ir::Node& loop, Slots arguments);

 private:
  Slots write_node(Calls& calls, const ir::Value& node, const Slots& in);
  Slot write_update(Calls& calls, const ir::Node& node, const Slots& in, bool is_last_use);
  Slots write_kernel(Calls& calls, const ir::Value& node, const Slots& in);
  Slots write_loop(Calls& calls, const ir::Node& loop, Slots arguments);
  char* const* base_of(const Slot& slot) {
    return slot.far ? slot.far : &bases_.emplace_back(slot.at);
  }

  backend::Device& device_;
  int64_t most_;
  bool gave_up_ = false;
  SlotMemory memory_;
  CallMaker maker_;
  std::deque<char*> bases_;
  std::deque<runtime::Executable> programs_;
};

}  // namespace tindra::cpu
