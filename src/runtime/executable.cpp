#include "runtime/executable.h"

#include "core/text.h"

namespace tindra::runtime {
namespace {

using backend::Address;

// Queues a Repeat's body once for each turn. The body counts its own turns on the device.
class RepeatKernel : public backend::Kernel {
 public:
  RepeatKernel(const backend::Task& task, backend::Device& device)
      : task_(task),
        turns_(task.node->attributes[0]),
        carries_(task.node->attributes[1]),
        queue_(device.queue()),
        body_(*task.node->body, updates(), device) {
    scratch_bytes = body_.arena_bytes();
    launches = static_cast<int64_t>(carries_) + turns_ * body_.launches();
  }

  void load() override { body_.load(); }

  void launch(backend::Buffers buffers, Address scratch) override {
    std::vector<Address> external;
    for (const auto& operand : task_.operands) external.push_back(buffers[operand.buffer]);
    for (std::size_t i = 0; i < task_.results.size(); ++i) {
      const Address result = buffers[task_.results[i]];
      if (i >= carries_) {
        external.push_back(result);
      } else if (const int64_t bytes = task_.node->results[i].bytes()) {
        queue_.copy(result, std::exchange(external[i], result), bytes);
      }
    }
    const std::vector<Address> bound = body_.bind(std::move(external), scratch);
    for (int64_t turn = 0; turn < turns_; ++turn) body_.launch(bound, scratch);
  }

  [[nodiscard]] const Executable& body() const { return body_; }

 private:
  [[nodiscard]] compiler::Updates updates() const {
    compiler::Updates updates;
    for (std::size_t i = 0; i < task_.results.size(); ++i) {
      updates.parameters.push_back(
          static_cast<int>(i < carries_ ? i : task_.operands.size() + i - carries_));
    }
    return updates;
  }

  backend::Task task_;
  int64_t turns_;
  std::size_t carries_;
  backend::Queue& queue_;
  Executable body_;
};

}  // namespace

Executable::Executable(const ir::Graph& graph, const compiler::Updates& updates,
                       backend::Device& device)
    : plan_(compiler::make_plan(graph, updates, device)) {
  std::vector<int64_t> scratch_bytes;
  for (const backend::Wave& wave : plan_.waves) {
    const auto is_loop = [](const backend::Task& task) {
      return task.node && task.node->op == ir::Op::Repeat;
    };
    backend::Wave others = wave;
    std::erase_if(others, is_loop);
    auto& kernels = waves_.emplace_back(device.prepare(others));
    for (const backend::Task& task : wave) {
      if (!is_loop(task)) continue;
      auto loop = std::make_unique<RepeatKernel>(task, device);
      bodies_.push_back(&loop->body());
      kernels.push_back(std::move(loop));
    }
    int64_t& most = scratch_bytes.emplace_back(0);
    for (const auto& kernel : kernels) {
      most = std::max(most, kernel->scratch_bytes);
      launches_ += kernel->launches;
    }
  }
  memory_ = compiler::plan_memory(plan_, scratch_bytes);
}

void Executable::load() {
  for (const auto& wave : waves_) {
    for (const auto& kernel : wave) kernel->load();
  }
}

std::vector<Address> Executable::bind(std::vector<Address> external, Address arena) const {
  for (std::size_t i = external.size(); i < plan_.bytes.size(); ++i) {
    external.push_back(arena + memory_.offsets[i]);
  }
  return external;
}

void Executable::launch(backend::Buffers buffers, Address arena) const {
  for (std::size_t wave = 0; wave < waves_.size(); ++wave) {
    for (const auto& kernel : waves_[wave])
      kernel->launch(buffers, arena + memory_.scratch_offsets[wave]);
  }
}

std::string Executable::explain() const {
  std::string text;
  for (const std::string& note : plan_.notes) text += cat(note, "\n");
  text += compiler::describe_tasks(plan_);
  for (const Executable* body : bodies_) text += cat("body {\n", body->explain(), "}\n");
  return text;
}

}  // namespace tindra::runtime
