// Gives each row of a chain its lanes, and writes the chain's tasks in as few passes as it can.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/row_chain.cuh.h"
#include "backends/gpu/kernels/row_registers.h"
#include "backends/gpu/kernels/sizes.h"

namespace tindra::gpu {
namespace {

using backend::Loop;
using backend::Task;

const Loop& storing_loop_of(const Task& task) { return task.epilogue ? *task.epilogue : task.loop; }

bool reads_from(const Task& reader, const Task& writer) {
  return std::ranges::any_of(storing_loop_of(writer).stores, [&](const backend::Store& store) {
    const auto reads = [&](const backend::Instruction& x) {
      return x.access.buffer == store.access.buffer;
    };
    return std::ranges::any_of(reader.loop.instructions, reads) ||
           std::ranges::any_of(storing_loop_of(reader).instructions, reads);
  });
}

class RowChainWriter {
 public:
  RowChainWriter(StageSource& stage, const Tasks& tasks)
      : tasks_(tasks),
        rows_(tasks[0]->chain.rows),
        widest_(
            width_of(*std::ranges::max(tasks, {}, [](const Task* x) { return x->loop.size(); }))),
        // Larger blocks leave fewer long rows in progress, so that the cache holds them all.
        k_(widest_ > 64 * int64_t{stage.threads()}
               ? stage.own_kernel(0, std::min(1024, stage.properties().max_block_threads))
               : stage.shared_kernel(0)),
        lanes_(count_lanes(stage.properties())),
        turns_(count_turns()),
        registers_(tasks, widest_, turns_) {}

  void write() {
    int64_t reach = 0;
    for (const Task* task : tasks_) {
      reach = std::max({reach, task->loop.reach, storing_loop_of(*task).reach});
      if (task->node)
        element_bytes_ = std::max(element_bytes_, ir::Type{task->node->dtype(), {}}.bytes());
    }
    const int64_t lines = k_.threads() / lanes_;
    k_.begin_part(reach);
    std::string text = fill_in(row_chain_cuh::kStart, {{"lanes", k_.word(lanes_)},
                                                       {"lines", k_.word(lines)},
                                                       {"lane_shift", k_.word(log2_of(lanes_))},
                                                       {"rows", k_.index(rows_)}});
    text += registers_.declarations();
    if (turns_ > 0) text += short_loop(registers_.reading(k_));
    for (auto first = tasks_.begin(), end = first; first != tasks_.end(); first = end) {
      while (end != tasks_.end() && can_join({first, end}, **end)) ++end;
      text += cat("{\n", pass({first, end}), "}\n");
      if (end != tasks_.end() &&
          std::any_of(first, end, [&](const Task* x) { return passes_through_memory(*x); }))
        text += "BARRIER();\n";
    }
    for (const int buffer : tasks_[0]->chain.exchanged) {
      if (!registers_.holds(buffer)) k_.share_between_threads(buffer);
    }
    k_.end_part("rows", ceil_div(rows_, lines), shared_bytes_, text);
    k_.describe_part("by rows");
  }

 private:
  static constexpr int64_t kMostSharedBytes = 24 << 10;

  [[nodiscard]] int64_t width_of(const Task& task) const { return task.loop.size() / rows_; }

  // A single row is often a batch, whose size should not change the text. One that is wide and ends
  // as it began, as in a decoder's normalisation, is not.
  [[nodiscard]] bool may_be_a_batch() const {
    const Task& last = *tasks_.back();
    return rows_ == 1 && (widest_ < 256 || last.node != nullptr || width_of(last) < widest_);
  }

  [[nodiscard]] bool is_in_fours(const Task& task) const {
    const int64_t width = width_of(task);
    return !may_be_a_batch() && width >= 64 && width % 4 == 0 && task.loop.extents.back() % 4 == 0;
  }

  [[nodiscard]] int64_t count_lanes(const backend::DeviceProperties& properties) const {
    const bool fills_the_device = rows_ * widest_ > int64_t{8192} * properties.multiprocessors;
    return std::min<int64_t>(power_of_two(ceil_div(widest_, fills_the_device ? 16 : 4)),
                             k_.threads());
  }

  // How many fours of a row each lane has, if they are few enough to unroll.
  [[nodiscard]] int64_t count_turns() const {
    constexpr int64_t kMostTurns = 4, kMostUnrolled = 640;
    const int64_t turns = ceil_div(widest_, 4 * lanes_);
    int64_t instructions = 0;
    for (const Task* task : tasks_) {
      if (width_of(*task) < widest_) continue;
      if (!is_in_fours(*task)) return 0;
      instructions += std::ssize(task->loop.instructions);
    }
    return turns <= kMostTurns && turns * instructions <= kMostUnrolled ? turns : 0;
  }

  [[nodiscard]] bool can_join(const Tasks& pass, const Task& task) const {
    const auto is_alike = [&](const Task* other) {
      return width_of(*other) == width_of(task) && is_in_fours(*other) == is_in_fours(task) &&
             !other->node == !task.node && !reads_from(task, *other);
    };
    const bool has_room =
        2 * (std::ssize(pass) + 1) * element_bytes_ * k_.threads() <= kMostSharedBytes;
    return pass.empty() || (has_room && std::ranges::all_of(pass, is_alike));
  }

  [[nodiscard]] bool passes_through_memory(const Task& task) const {
    return std::ranges::any_of(storing_loop_of(task).stores, [&](const backend::Store& store) {
      return !registers_.holds(store.access.buffer) &&
             std::ranges::count(task.chain.exchanged, store.access.buffer) > 0;
    });
  }

  std::string short_loop(const std::string& body) {
    return fill_in(row_chain_cuh::kShortLoop,
                   {{"turns", turns_}, {"width", k_.index(widest_)}, {"body", body}});
  }

  // Does a loop of one position for each row.
  std::string once(const Loop& loop, const std::string& before = "") {
    const bool is_held = std::ranges::any_of(
        loop.stores, [&](const auto& x) { return registers_.holds(x.access.buffer); });
    return fill_in(row_chain_cuh::kOnce,
                   {{"is_held", int{is_held}},
                    {"body", before + row_loop_code(k_, loop, false, registers_.view(loop))}});
  }

  std::string pass(const Tasks& tasks) {
    const int64_t width = width_of(*tasks[0]);
    const bool in_fours = is_in_fours(*tasks[0]), reduces = tasks[0]->node != nullptr;
    std::string starts, body, shares, eighths, endings;
    std::size_t instructions = 0;
    for (int64_t i = 0; i < std::ssize(tasks); ++i) {
      const Task& task = *tasks[i];
      const RowView view = registers_.view(task.loop);
      instructions += task.loop.instructions.size();
      if (!reduces) {
        body += width == 1 ? once(task.loop) : row_loop_code(k_, task.loop, in_fours, view);
        continue;
      }
      const ir::Op combiner = task.node->as<ir::Combining>().combiner;
      const DType dtype = task.node->dtype();
      const int64_t region = element_bytes_ * k_.threads();
      const auto code = [&](std::string_view text) {
        return fill_in(text, {{"T", type_name(dtype)},
                              {"sums", cat("sums", i)},
                              {"sums_of", cat("sums_of", i)},
                              {"quarters", in_fours ? 4 : 1},
                              {"identity", identity_code(combiner, dtype)},
                              {"offset", 2 * i * region},
                              {"eighths", region / ir::Type{dtype, {}}.bytes()},
                              {"combine", primitive_code(combiner, dtype, {"total", "value"})}});
      };
      shared_bytes_ = std::max(shared_bytes_, 2 * (i + 1) * region);
      starts += code(row_chain_cuh::kSums);
      body += accumulation_code(k_, combiner, task.loop, in_fours, cat("sums", i), view);
      shares += code(row_chain_cuh::kShare);
      eighths += code(row_chain_cuh::kEighths);
      endings += once(task.epilogue.value(), code(row_chain_cuh::kTotal));
    }
    if (!reduces && width == 1) return body;
    const std::string loop =
        turns_ > 0 && width == widest_
            ? short_loop(body)
            : fill_in(row_chain_cuh::kLoop, {{"width", k_.index(width)},
                                             {"quarters", in_fours ? 4 : 1},
                                             {"unrolled", instructions > 48 || may_be_a_batch() ? 1
                                                          : instructions > 8                    ? 2
                                                                             : 4},
                                             {"body", body}});
    return reduces ? cat(starts, loop, shares, "BARRIER();\n", eighths, "BARRIER();\n", endings)
                   : loop;
  }

  const Tasks& tasks_;
  int64_t rows_, widest_;
  KernelSource& k_;
  int64_t lanes_, turns_;
  RowRegisters registers_;
  int64_t element_bytes_ = 1, shared_bytes_ = 0;
};

}  // namespace

void add_row_chain(StageSource& stage, const Tasks& tasks) { RowChainWriter(stage, tasks).write(); }

}  // namespace tindra::gpu
