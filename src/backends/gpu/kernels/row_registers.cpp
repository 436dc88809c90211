#include "backends/gpu/kernels/row_registers.h"

#include <algorithm>

#include "core/vectors.h"

namespace tindra::gpu {
namespace {

using backend::Access;
using backend::Loop;

struct RowTouch {
  const Loop* loop;
  const Access* access;
  DType dtype;
  bool is_store;
};

// Whether it changes an array in place, which lanes could not all do, or may not store at all.
bool updates(const Loop& loop) {
  return std::ranges::any_of(loop.stores, [&](const backend::Store& store) {
    return store.guarded || std::ranges::count(loop.instructions, store.access.buffer,
                                               [](const auto& x) { return x.access.buffer; }) > 0;
  });
}

}  // namespace

RowRegisters::RowRegisters(const Tasks& tasks, int64_t width, int64_t turns)
    : rows_(tasks[0]->chain.rows), width_(width), turns_(turns) {
  std::vector<int> buffers;
  std::map<int, std::vector<RowTouch>> touches;
  const auto add = [&](const RowTouch& touch) {
    if (touch.access->buffer == backend::kNone) return;
    position_of(buffers, touch.access->buffer);
    touches[touch.access->buffer].push_back(touch);
  };
  for (const backend::Task* task : tasks) {
    for (const Loop* loop : {&task->loop, task->epilogue ? &*task->epilogue : nullptr}) {
      if (!loop) continue;
      for (const auto& x : loop->instructions) add({loop, &x.access, x.dtype, false});
      for (const auto& x : loop->stores)
        add({loop, &x.access, loop->instructions[x.value].dtype, true});
    }
  }
  // More would leave room for too few blocks.
  int64_t free_registers = 64;
  for (const int buffer : buffers) {
    const std::vector<RowTouch>& all = touches[buffer];
    const RowTouch& first = all[0];
    const bool is_whole = first.loop->size() > rows_;
    if (std::ranges::count(all, true, &RowTouch::is_store) != first.is_store ||
        (first.is_store ? all.size() == 1 || updates(*first.loop) : !is_whole) ||
        !std::ranges::all_of(
            all, [&](const RowTouch& x) { return suits(*x.loop, *x.access, is_whole); }))
      continue;
    if (is_whole && (turns == 0 || free_registers < 4 * turns)) continue;
    free_registers -= is_whole ? 4 * turns : 0;
    held_[buffer] = {cat("held", order_.size()), first.dtype, is_whole, !first.is_store};
    order_.push_back(buffer);
  }
}

// Whether the element is the position's own, or else the row's.
bool RowRegisters::suits(const Loop& loop, const Access& access, bool is_whole) const {
  const int64_t width = loop.size() / rows_;
  if (access.offset != 0 || access.dynamic != backend::kNone) return false;
  if (is_whole) return width == width_ && loop.is_contiguous(access);
  const Shape strides = row_major_strides(loop.extents);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const bool is_outer = strides[axis] % width == 0;
    if (loop.extents[axis] > 1 && (access.strides[axis] != (is_outer ? strides[axis] / width : 0) ||
                                   (!is_outer && strides[axis] * loop.extents[axis] > width)))
      return false;
  }
  return true;
}

std::string RowRegisters::declarations() const {
  std::string text;
  for (const int buffer : order_) {
    const Held& x = held_.at(buffer);
    text +=
        cat(type_name(x.dtype), ' ', x.name, x.is_whole ? cat('[', turns_, "][4];\n") : " = 0;\n");
  }
  return text;
}

std::string RowRegisters::reading(Spelling& kernel) const {
  std::string text;
  for (const int buffer : order_) {
    const Held& x = held_.at(buffer);
    if (x.is_input)
      text += cat("READ4(", type_name(x.dtype), ", ", x.name, "[turn], ",
                  kernel.input(buffer, x.dtype), " + at)\n");
  }
  return text;
}

RowView RowRegisters::view(const Loop& loop) const {
  const auto variable = [this](const Access& access) -> std::string {
    const auto found = held_.find(access.buffer);
    if (found == held_.end()) return "";
    return cat(found->second.name, found->second.is_whole ? "[turn][quarter]" : "");
  };
  return {loop.size() / rows_, variable, loop.size() == rows_ ? "lane == 0" : ""};
}

}  // namespace tindra::gpu
