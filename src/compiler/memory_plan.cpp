#include "compiler/memory_plan.h"

#include <algorithm>
#include <map>

namespace tindra::compiler {
namespace {

using backend::kNone;

constexpr int64_t kAlignment = 256;

// Best fit among the holes, else at the top.
class Arena {
 public:
  explicit Arena(int64_t piece) : piece_(piece) {}

  int64_t take(int64_t bytes) {
    bytes = round_up(bytes, kAlignment);
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (skip(hole->first, bytes) + bytes <= hole->second &&
          (best == holes_.end() || hole->second < best->second))
        best = hole;
    }
    const int64_t start = best == holes_.end() ? top_ : best->first, gap = skip(start, bytes);
    if (best == holes_.end()) {
      peak_ = std::max(peak_, top_ += gap + bytes);
    } else if (const int64_t left = holes_.extract(best).mapped() - gap - bytes; left > 0) {
      holes_[start + gap + bytes] = left;
    }
    if (gap > 0) holes_[start] = gap;
    return start + gap;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (bytes == 0) return;
    int64_t end = offset + round_up(bytes, kAlignment);
    if (const auto next = holes_.extract(end)) end += next.mapped();
    if (auto before = holes_.lower_bound(offset); before != holes_.begin()) {
      --before;
      if (before->first + before->second == offset) offset = holes_.extract(before).key();
    }
    if (end == top_) {
      top_ = offset;
    } else {
      holes_[offset] = end - offset;
    }
  }

  [[nodiscard]] int64_t peak() const { return peak_; }

 private:
  // What must be left out for them to lie within one piece.
  [[nodiscard]] int64_t skip(int64_t offset, int64_t bytes) const {
    const int64_t left = piece_ - offset % piece_;
    return bytes > left ? left : 0;
  }

  int64_t piece_;
  std::map<int64_t, int64_t> holes_;
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

// Once for each mention.
std::vector<int> buffers_touched(const backend::Stage& stage) {
  std::vector<int> buffers;
  const auto add_loop = [&](const backend::Loop& loop) {
    for (const auto& instruction : loop.instructions) buffers.push_back(instruction.access.buffer);
    for (const auto& store : loop.stores) buffers.push_back(store.access.buffer);
  };
  for (const backend::Task& task : stage) {
    add_loop(task.loop);
    if (task.epilogue) add_loop(*task.epilogue);
    for (const auto& operand : task.operands) buffers.push_back(operand.buffer);
    buffers.insert(buffers.end(), task.results.begin(), task.results.end());
  }
  return buffers;
}

}  // namespace

MemoryPlan plan_memory(const Plan& plan, const std::vector<int64_t>& scratch_bytes,
                       int64_t piece_bytes) {
  std::vector<std::vector<int>> touched;
  std::vector<std::size_t> last_stage(plan.bytes.size());
  for (const backend::Stage& stage : plan.stages) {
    std::vector<int> buffers = buffers_touched(stage);
    std::erase_if(buffers, [&](int buffer) { return buffer < plan.first_temporary; });
    // Large ones first, which leaves fewer holes.
    std::ranges::sort(buffers, [&](int a, int b) {
      return std::pair(plan.bytes[a], b) > std::pair(plan.bytes[b], a);
    });
    for (const int buffer : buffers) last_stage[buffer] = touched.size();
    touched.push_back(std::move(buffers));
  }

  MemoryPlan memory{std::vector<int64_t>(plan.bytes.size()), {}, 0, piece_bytes};
  std::vector<bool> placed(plan.bytes.size());
  std::vector<bool> owns_space(plan.bytes.size());
  Arena arena(piece_bytes);
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
    for (const backend::Task& task : plan.stages[stage]) {
      if (!task.implementation || task.implementation->overwrites_with == kNone) continue;
      const int from = task.operands[0].buffer;
      const int to = task.results[task.implementation->overwrites_with];
      if (to >= plan.first_temporary && owns_space[from] && last_stage[from] == stage &&
          plan.bytes[from] == plan.bytes[to] && std::ranges::count(touched[stage], from) == 1) {
        memory.offsets[to] = memory.offsets[from];
        placed[to] = owns_space[to] = true;
        owns_space[from] = false;
      }
    }
    for (const int buffer : touched[stage]) {
      if (placed[buffer]) continue;
      memory.offsets[buffer] = arena.take(plan.bytes[buffer]);
      placed[buffer] = owns_space[buffer] = true;
    }
    memory.scratch_offsets.push_back(arena.take(scratch_bytes[stage]));
    arena.give_back(memory.scratch_offsets.back(), scratch_bytes[stage]);
    for (const int buffer : touched[stage]) {
      if (last_stage[buffer] != stage || !owns_space[buffer]) continue;
      arena.give_back(memory.offsets[buffer], plan.bytes[buffer]);
      owns_space[buffer] = false;
    }
  }
  memory.bytes = arena.peak();
  return memory;
}

}  // namespace tindra::compiler
