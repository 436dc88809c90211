#include "compiler/chains.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/interrupts.h"
#include "core/vectors.h"

namespace tindra::compiler {
namespace {

using backend::Access;
using backend::kNone;
using backend::Loop;
using backend::Task;
using ir::Op;

// These keep a kernel within its drivers' limits on parameters, and quick to compile.
constexpr std::size_t kMostInstructions = 360, kMostBuffers = 28;
// A longer row needs several blocks, unless there are enough rows for all, or it would lose
// accuracy.
constexpr int64_t kShortRow = 1 << 13, kLongestRow = 1 << 18;

// One load or store.
struct Touch {
  const Loop* loop;  // Null for a big operation's own operand or result.
  const Access* access;
  int buffer;
  DType dtype;
  bool writes;
};

std::vector<Touch> touches_of(const Task& task) {
  std::vector<Touch> touches;
  for (const Loop* loop : {&task.loop, task.epilogue ? &*task.epilogue : nullptr}) {
    if (!loop) continue;
    for (const backend::Instruction& x : loop->instructions)
      touches.push_back({loop, &x.access, x.access.buffer, x.dtype, false});
    for (const backend::Store& x : loop->stores)
      touches.push_back(
          {loop, &x.access, x.access.buffer, loop->instructions[x.value].dtype, true});
  }
  for (const backend::Operand& x : task.operands) touches.push_back({.buffer = x.buffer});
  for (const int result : task.results) touches.push_back({.buffer = result, .writes = true});
  std::erase_if(touches, [](const Touch& touch) { return touch.buffer == kNone; });
  return touches;
}

// Whether each of `rows` equal runs of the loop's positions stays in its own run of `width`
// elements.
bool stays_in_its_row(const Loop& loop, const Access& access, int64_t rows, int64_t width) {
  if (rows == 1) return true;
  if (access.dynamic != kNone) return false;
  int64_t least = access.offset, most = access.offset;
  for (std::size_t axis = 0; axis < loop.extents.size(); ++axis) {
    // The axis has this many rows, each of `inner` of its steps.
    const int64_t outer = std::min(rows, loop.extents[axis]), inner = loop.extents[axis] / outer;
    if (rows % outer != 0 || loop.extents[axis] % outer != 0) return false;
    rows /= outer;
    if (outer > 1 && access.strides[axis] * inner != rows * width) return false;
    (access.strides[axis] < 0 ? least : most) += (inner - 1) * access.strides[axis];
  }
  return least >= 0 && most < width;
}

class Chainer {
 public:
  Chainer(Plan& plan, const backend::DeviceProperties& properties)
      : plan_(plan),
        properties_(properties),
        writers_(plan.bytes.size()),
        readers_(plan.bytes.size()) {
    for (int stage = 0; stage < std::ssize(plan.stages); ++stage) {
      for (Task& task : plan.stages[stage])
        items_.push_back({&task, touches_of(task), stage, stage});
    }
  }

  void run() {
    for (int i = 0; i < std::ssize(items_); ++i) place(i);
    std::vector<backend::Stage> stages(plan_.stages.size());
    for (const Item& item : items_) {
      const Chain& chain = chains_.at(item.chain);
      if (chain.members.size() > 1)
        item.task->chain = {item.chain, chain.rows, chain.exchanged, chain.ends_apart};
      stages[item.stage].push_back(std::move(*item.task));
    }
    std::erase_if(stages, [](const backend::Stage& stage) { return stage.empty(); });
    plan_.stages = std::move(stages);
  }

 private:
  struct Item {
    Task* task;
    std::vector<Touch> touches;
    int first_stage, stage;
    int chain = kNone;
  };
  struct Chain {
    std::vector<int> members;
    int64_t rows = 0;
    std::vector<int> exchanged;
    bool ends_apart = false;
  };

  static bool holds_back_updates(const Task& task) {
    const auto checks = [](const Loop& loop) {
      return std::ranges::count(loop.instructions, Op::CheckIndex, &backend::Instruction::op) > 0;
    };
    const Op op = task.node ? task.node->op : Op::Copy;
    return op == Op::Repeat || op == Op::Callback || op == Op::AwaitSum || checks(task.loop) ||
           (task.epilogue && checks(*task.epilogue));
  }

  static bool is_guarded(const Task& task) {
    return std::ranges::any_of((task.epilogue ? *task.epilogue : task.loop).stores,
                               &backend::Store::guarded);
  }

  void place(int number) {
    check_for_interrupt();
    Item& item = items_[number];
    chains_[item.chain = number].members = {number};
    if (!item.task->node || item.task->node->op == Op::Reduce) {
      follow_producers(number);
      join_a_sibling(number);
    }
    for (const Touch& touch : item.touches)
      position_of((touch.writes ? writers_ : readers_)[touch.buffer], number);
    if (holds_back_updates(*item.task)) checkers_.push_back(number);
  }

  void follow_producers(int number) {
    const Item& item = items_[number];
    // The last stage with a producer, and the last that it must come after.
    int latest = kNone, blocked = kNone;
    std::vector<int> producers, readers;
    const auto note = [&](const std::vector<int>& others, int& stage) {
      for (const int other : others)
        if (items_[other].first_stage < item.first_stage)
          stage = std::max(stage, items_[other].stage);
    };
    for (const Touch& touch : item.touches) {
      note(writers_[touch.buffer], touch.writes ? blocked : latest);
      extend(touch.writes ? readers : producers,
             (touch.writes ? readers_ : writers_)[touch.buffer]);
    }
    if (is_guarded(*item.task)) note(checkers_, blocked);
    std::erase_if(producers, [&](int other) { return items_[other].stage != latest; });
    // A producer may read what this overwrites, if the chain can end apart.
    std::erase_if(readers, [&](int other) { return std::ranges::count(producers, other) > 0; });
    note(readers, blocked);
    if (latest > blocked) join(joined(producers, std::vector{number}), latest);
  }

  // Reductions of one large array had better read it together.
  void join_a_sibling(int number) {
    const Item& item = items_[number];
    if (!item.task->node || item.task->loop.size() < properties_.launch_cost) return;
    for (const Touch& touch : item.touches) {
      if (touch.loop != &item.task->loop || !touch.loop->is_contiguous(*touch.access)) continue;
      for (const int other : readers_[touch.buffer]) {
        const Item& sibling = items_[other];
        if (sibling.task->node && sibling.stage == item.stage && sibling.chain != item.chain &&
            join({other, number}, item.stage))
          return;
      }
    }
  }

  // Makes one chain of the chains of `numbers`, if they can be one.
  bool join(const std::vector<int>& numbers, int stage) {
    std::set<int> members;
    for (const int number : numbers) {
      const std::vector<int>& own = chains_.at(items_[number].chain).members;
      members.insert(own.begin(), own.end());
    }
    Chain chain{{members.begin(), members.end()}};
    if (!is_possible(chain)) return false;
    for (const int member : members) {
      chains_.erase(std::exchange(items_[member].chain, chain.members[0]));
      items_[member].stage = stage;
    }
    chains_[chain.members[0]] = chain;
    return true;
  }

  // Fills in the rest of `chain`.
  bool is_possible(Chain& chain) const {
    std::vector<Shape> shapes;
    std::vector<Touch> touches;
    std::set<int> buffers, written;
    std::set<const Loop*> loops;  // But for epilogues.
    std::size_t instructions = 0;
    for (const int member : chain.members) {
      const auto& [task, own, first_stage, stage, number] = items_[member];
      if (task->node && task->node->op != Op::Reduce) return false;
      if (task->node) shapes.push_back(task->node->inputs[0]->shape());
      instructions += task->loop.instructions.size() +
                      (task->epilogue ? task->epilogue->instructions.size() : 0);
      for (const Touch& touch : own) {
        buffers.insert(touch.buffer);
        if (!touch.writes && written.contains(touch.buffer))
          position_of(chain.exchanged, touch.buffer);
      }
      for (const Touch& touch : own) {
        if (!touch.writes) continue;
        written.insert(touch.buffer);
        for (const Touch& earlier : touches) {
          if (earlier.buffer != touch.buffer) continue;
          if (touch.loop == &task->loop || !loops.contains(earlier.loop)) return false;
          chain.ends_apart = true;
        }
      }
      loops.insert(&task->loop);
      extend(touches, own);
    }
    if (shapes.empty() || instructions > kMostInstructions || buffers.size() > kMostBuffers)
      return false;
    std::erase_if(touches, [&](const Touch& x) {
      return std::ranges::count(chain.exchanged, x.buffer) == 0;
    });
    if (!chain.ends_apart && goes_by_rows(chain, shapes, touches)) {
      chain.rows = shapes[0][0];
      return true;
    }
    return goes_in_step(chain, shapes, touches);
  }

  [[nodiscard]] bool goes_by_rows(const Chain& chain, const std::vector<Shape>& shapes,
                                  const std::vector<Touch>& exchanges) const {
    const int64_t rows = shapes[0][0];
    int64_t longest = 1;
    for (const Shape& shape : shapes) {
      if (shape[0] != rows || shape[2] != 1) return false;
      longest = std::max(longest, shape[1]);
    }
    if (longest > (rows < 2 * properties_.multiprocessors ? kShortRow : kLongestRow)) return false;
    // A loop much wider than the reductions would have too few threads.
    const auto has_rows = [&](int member) {
      const int64_t size = items_[member].task->loop.size();
      return size % rows == 0 && size / rows <= 4 * longest;
    };
    return std::ranges::all_of(chain.members, has_rows) &&
           std::ranges::all_of(exchanges, [&](const Touch& x) {
             const int64_t elements =
                 plan_.bytes[x.buffer] / static_cast<int64_t>(itemsize(x.dtype));
             return elements % rows == 0 &&
                    stays_in_its_row(*x.loop, *x.access, rows, elements / rows);
           });
  }

  [[nodiscard]] bool goes_in_step(const Chain& chain, const std::vector<Shape>& shapes,
                                  const std::vector<Touch>& exchanges) const {
    const int64_t size = element_count(shapes[0]);
    std::vector<const Loop*> loops;
    loops.reserve(chain.members.size());
    for (const int member : chain.members) loops.push_back(&items_[member].task->loop);
    return size >= properties_.launch_cost &&
           std::ranges::count(shapes, shapes[0]) == std::ssize(shapes) &&
           std::ranges::count(loops, size, &Loop::size) == std::ssize(loops) &&
           std::ranges::all_of(exchanges, [&](const Touch& x) {
             return std::ranges::count(loops, x.loop) > 0 && x.loop->is_contiguous(*x.access) &&
                    x.access->offset == 0;
           });
  }

  Plan& plan_;
  const backend::DeviceProperties& properties_;
  std::vector<Item> items_;
  std::map<int, Chain> chains_;  // By their first members.
  std::vector<std::vector<int>> writers_, readers_;
  std::vector<int> checkers_;
};

}  // namespace

void join_chains(Plan& plan, const backend::DeviceProperties& properties) {
  Chainer(plan, properties).run();
}

}  // namespace tindra::compiler
