#include "runtime/executable.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

#include "compiler/repeat.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "core/vectors.h"
#include "distributed/world.h"
#include "runtime/check/stage_check.h"
#include "runtime/explain.h"
#include "runtime/profiler.h"
#include "runtime/repeat_kernel.h"

namespace tindra::runtime {
namespace {

using backend::Address;

bool is_sum_of_ranks(const backend::Part& part) {
  const ir::Value& node = part.task->node;
  return node && (node->op == ir::Op::StartSum || node->op == ir::Op::AwaitSum);
}

bool assigns_variables(const backend::Task& task) {
  const backend::Loop& loop = task.epilogue ? *task.epilogue : task.loop;
  return std::ranges::any_of(loop.stores, &backend::Store::guarded);
}

// Gives a Repeat's carries their first values.
class CarryCopies : public backend::Kernel {
 public:
  CarryCopies(const backend::Task& task, backend::Queue& queue) : task_(task), queue_(queue) {
    launches = static_cast<int64_t>(task.node->as<ir::RepeatLayout>().carries);
  }

  void launch(backend::Buffers buffers, Address /*scratch*/) override {
    for (int64_t i = 0; i < launches; ++i) {
      if (const int64_t bytes = task_.node->results[i].bytes())
        queue_.copy(buffers[task_.results[i]], buffers[task_.operands[i].buffer], bytes);
    }
  }

 private:
  const backend::Task& task_;
  backend::Queue& queue_;
};

}  // namespace

Executable::Executable(const ir::Graph& graph, const compiler::Updates& updates,
                       backend::Device& device, backend::CompileContext* context, int numbered)
    : device_(device), plan_(compiler::make_plan(graph, updates, device)), numbered_(numbered) {
  for (int stage = 0; stage < std::ssize(plan_.stages); ++stage) {
    check_for_interrupt();
    backend::Stage& tasks = plan_.stages[stage];
    if (std::ranges::any_of(tasks, assigns_variables))
      first_assigning_stage_ = std::min(first_assigning_stage_, stage);
    const auto loops = std::stable_partition(
        tasks.begin(), tasks.end(),
        [](const backend::Task& task) { return !task.node || task.node->op != ir::Op::Repeat; });
    for (backend::Prepared& prepared : device.prepare({tasks.begin(), loops}, context))
      add(std::move(prepared), stage);
    for (const backend::Task& task : std::span(loops, tasks.end())) add_loop(task, stage, context);
  }
  std::vector<int64_t>& scratch_bytes = scratch_bytes_;
  scratch_bytes.resize(plan_.stages.size());
  for (const Launch& launch : list_) {
    if (!launch.stands_alone)
      scratch_bytes[launch.stage] =
          std::max(scratch_bytes[launch.stage], launch.kernel->scratch_bytes);
    launches_ += launch.kernel->launches;
    waits_ |= launch.kernel->waits;
  }
  for (Launch& launch : list_) {
    if (!launch.stands_alone) continue;
    launch.scratch_offset = round_up(scratch_bytes[launch.stage], 256);
    scratch_bytes[launch.stage] = launch.scratch_offset + launch.kernel->scratch_bytes;
  }
  memory_ = compiler::plan_memory(plan_, scratch_bytes);
}

void Executable::divide_arena() {
  const int64_t largest = device_.properties().largest_buffer;
  const auto piece = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(largest)));
  // The allocator rounds a request up, but never past a power of two.
  if (memory_.bytes <= piece) return;
  const auto fits = [&](int64_t bytes) { return bytes <= piece; };
  // Otherwise it fails to be allocated, which says why.
  if (std::ranges::all_of(std::span(plan_.bytes).subspan(plan_.first_temporary), fits) &&
      std::ranges::all_of(scratch_bytes_, fits))
    memory_ = compiler::plan_memory(plan_, scratch_bytes_, piece);
}

std::vector<int64_t> Executable::arena_pieces() const {
  std::vector<int64_t> pieces;
  for (int64_t left = memory_.bytes; left > 0 || pieces.empty(); left -= pieces.back())
    pieces.push_back(std::min(left, memory_.piece_bytes));
  return pieces;
}

Address Executable::in_arena(int64_t offset, Address first,
                             backend::Buffers ending_in_others) const {
  if (offset < memory_.piece_bytes) return first + offset;
  if (offset == memory_.bytes) return first;  // It is empty.
  const int64_t from_last =
      (memory_.bytes - 1) / memory_.piece_bytes - offset / memory_.piece_bytes;
  return ending_in_others[ending_in_others.size() - 1 - from_last] + offset % memory_.piece_bytes;
}

void Executable::add(backend::Prepared prepared, int stage) {
  list_.push_back({std::move(prepared), stage, nullptr, ++numbered_});
}

void Executable::add_loop(const backend::Task& task, int stage, backend::CompileContext* context) {
  add({std::make_unique<CarryCopies>(task, device_.queue()), {{&task, "copies of the carries"}}},
      stage);
  auto loop = std::make_unique<RepeatKernel>(task, device_, context, numbered_);
  Executable& body = loop->body();
  numbered_ = body.numbered_;
  const char* method = loop->is_whole() ? "as bytecode, unless it is profiled or checked" : "";
  list_.push_back({{std::move(loop), {{&task, method}}}, stage, &body});
}

void Executable::load() {
  for (const Launch& launch : list_) launch.kernel->load();
}

void Executable::add_to_profile(Profiler& profiler, int64_t program) {
  for (Launch& launch : list_) {
    if (launch.body) {
      launch.body->add_to_profile(profiler, program);
    } else if (launch.kernel->waits || std::ranges::none_of(launch.parts, is_sum_of_ranks)) {
      // A sum on another stream is not timed, as timing would record it apart from its wait.
      launch.row = profiler.add_row(device_.queue(), device_.properties().name,
                                    cat(program, '.', launch.number, ' ', launch_name(launch)),
                                    launch.detail);
    }
  }
}

void Executable::check_with(const Checking& checking) {
  waits_ = true;
  checks_.resize(plan_.stages.size());
  for (auto& check : checks_) check = std::make_shared<StageCheck>(device_, checking, plan_.bytes);
  std::set<const backend::Task*> seen;
  for (const Launch& launch : std::views::reverse(list_)) {
    if (launch.body) launch.body->check_with(checking);
    for (const backend::Part& part : launch.parts) {
      const bool is_loop = part.task->node && part.task->node->op == ir::Op::Repeat;
      if (!is_loop && !is_sum_of_ranks(part) && seen.insert(part.task).second)
        checks_[launch.stage]->add(*part.task,
                                   cat("kernel ", launch.number, ", ", part_name(part)));
    }
  }
}

std::vector<Address> Executable::bind(std::vector<Address> external, Address arena) const {
  const std::size_t given =
      external.size() - (memory_.bytes > memory_.piece_bytes ? arena_pieces().size() - 1 : 0);
  const std::vector<Address> others = part(external, given);
  external.resize(given);
  for (std::size_t i = given; i < plan_.bytes.size(); ++i)
    external.push_back(in_arena(memory_.offsets[i], arena, others));
  extend(external, others);
  return external;
}

void Executable::launch(backend::Buffers buffers, Address arena) const {
  backend::Queue& queue = device_.queue();
  distributed::World* const world = distributed::process_world();
  // A run assigns all of its variables or none.
  std::optional<Uninterrupted> assigning;
  for (const Launch& launch : list_) {
    check_for_interrupt();
    if (!assigning && launch.stage >= first_assigning_stage_) assigning.emplace();
    const auto work = [&] {
      launch.kernel->launch(
          buffers,
          in_arena(memory_.scratch_offsets[launch.stage], arena, buffers) + launch.scratch_offset);
    };
    const bool ends_stage = &launch == &list_.back() || (&launch)[1].stage != launch.stage;
    const bool begins_stage = &launch == list_.data() || (&launch)[-1].stage != launch.stage;
    if (begins_stage && !checks_.empty()) checks_[launch.stage]->before(buffers);
    if (launch.row != backend::kNone) {
      // A queue records what it times, which a kernel that waits for the device does not allow.
      const auto restore = [may = queue.may_record](backend::Queue* q) { q->may_record = may; };
      const std::unique_ptr<backend::Queue, decltype(restore)> scope(&queue, restore);
      queue.may_record &= !launch.kernel->waits;
      queue.time(launch.row, work);
    } else if (launch.stands_alone && !ends_stage) {
      queue.branch(work);
    } else {
      work();
    }
    if (ends_stage) queue.rejoin();
    if (world) world->advance_sums();
    if (ends_stage && !checks_.empty()) checks_[launch.stage]->after(buffers);
  }
}

}  // namespace tindra::runtime
