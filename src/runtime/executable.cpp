#include "runtime/executable.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/repeat.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "distributed/world.h"
#include "runtime/check/stage_check.h"
#include "runtime/explain.h"
#include "runtime/profiler.h"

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

// Queues a Repeat's body once for each iteration. The body counts its own iterations on the device.
class RepeatKernel : public backend::Kernel {
 public:
  RepeatKernel(const backend::Task& task, backend::Device& device, backend::CompileContext* context,
               int numbered)
      : task_(task),
        device_(device),
        iterations_(task.node->as<ir::RepeatLayout>().iterations),
        carries_(task.node->as<ir::RepeatLayout>().carries),
        body_(*task.node->body, updates(), device, context, numbered) {
    scratch_bytes = body_.arena_bytes();
    const bool unbounded = iterations_ == ir::RepeatLayout::kUnbounded,
               is_host = device.queue().is_host();
    // A short loop is better replayed whole than waited for.
    constexpr int64_t kMostUnwatched = 256, kBetweenWaits = 32;
    if (task.node->as<ir::RepeatLayout>().stops &&
        (unbounded || is_host || iterations_ > kMostUnwatched))
      look_interval_ = unbounded || is_host ? 1 : kBetweenWaits;
    // The count only has to tell few launches from many.
    launches = std::min<int64_t>(std::abs(iterations_), INT32_MAX) *
               std::min<int64_t>(body_.launches(), INT16_MAX);
    waits = unbounded || body_.waits() || (look_interval_ > 0 && !is_host);
  }

  void load() override { body_.load(); }

  void launch(backend::Buffers buffers, Address scratch) override {
    std::vector<Address> external;
    external.reserve(task_.operands.size());
    for (const auto& operand : task_.operands) external.push_back(buffers[operand.buffer]);
    for (std::size_t i = 0; i < task_.results.size(); ++i) {
      (i < carries_ ? external[i] : external.emplace_back()) = buffers[task_.results[i]];
    }
    const std::vector<Address> bound = body_.bind(std::move(external), scratch);
    for (int64_t iteration = 0; goes_on(iteration, bound[0]); ++iteration)
      body_.launch(bound, scratch);
  }

  Executable& body() { return body_; }

 private:
  [[nodiscard]] bool goes_on(int64_t iteration, Address flags) {
    if (iteration == iterations_) return false;
    if (look_interval_ == 0 || iteration % look_interval_ != 0) return true;
    flags_.resize(task_.node->results[0].size());
    device_.queue().download(flags_.data(), flags, std::ssize(flags_));
    if (std::ranges::count(flags_, 0) == std::ssize(flags_)) return false;
    constexpr int64_t kBetweenChecks = 16;
    if (iterations_ != ir::RepeatLayout::kUnbounded || (iteration + 1) % kBetweenChecks != 0)
      return true;
    // After a bad index, in the loop or before it, the condition may hold for ever.
    backend::Fault fault;
    device_.queue().download(&fault, device_.fault(), sizeof fault);
    return fault.raised == 0;
  }

  [[nodiscard]] compiler::Updates updates() const {
    compiler::Updates updates;
    for (std::size_t i = 0; i < task_.results.size(); ++i) {
      updates.parameters.push_back(
          static_cast<int>(i < carries_ ? i : task_.operands.size() + i - carries_));
    }
    return updates;
  }

  const backend::Task& task_;
  backend::Device& device_;
  int64_t iterations_;
  std::size_t carries_;
  Executable body_;
  int64_t look_interval_ = 0;  // At whether it may stop; 0 for never.
  std::vector<std::uint8_t> flags_;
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
  std::vector<int64_t> scratch_bytes(plan_.stages.size());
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

void Executable::add(backend::Prepared prepared, int stage) {
  list_.push_back({std::move(prepared), stage, nullptr, ++numbered_});
}

void Executable::add_loop(const backend::Task& task, int stage, backend::CompileContext* context) {
  add({std::make_unique<CarryCopies>(task, device_.queue()), {{&task, "copies of the carries"}}},
      stage);
  auto loop = std::make_unique<RepeatKernel>(task, device_, context, numbered_);
  Executable& body = loop->body();
  numbered_ = body.numbered_;
  list_.push_back({{std::move(loop), {{&task}}}, stage, &body});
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
  for (std::size_t i = external.size(); i < plan_.bytes.size(); ++i) {
    external.push_back(arena + memory_.offsets[i]);
  }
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
      launch.kernel->launch(buffers,
                            arena + memory_.scratch_offsets[launch.stage] + launch.scratch_offset);
    };
    const bool ends_stage = &launch == &list_.back() || (&launch)[1].stage != launch.stage;
    const bool begins_stage = &launch == list_.data() || (&launch)[-1].stage != launch.stage;
    if (begins_stage && !checks_.empty()) checks_[launch.stage]->before(buffers);
    if (launch.row != backend::kNone) {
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
