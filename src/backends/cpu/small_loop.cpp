// A loop over small arrays as bytecode. Starting a fused kernel takes longer than such work does.
#include <algorithm>
#include <cstring>

#include "backends/cpu/bytecode_writer.h"
#include "backends/cpu/kernels.h"
#include "core/interrupts.h"
#include "ir/graph.h"
#include "ir/scan.h"

namespace tindra::cpu {
namespace {

// Past this, passing through memory at each operation costs more than starting a kernel.
constexpr int64_t kMostOfSmallLoop = 1024;
// Fewer would not repay the writing.
constexpr int64_t kFewestSmallIterations = 16;

class SmallLoop : public backend::Kernel {
 public:
  SmallLoop(const ir::Node& loop, backend::Device& device)
      : loop_(loop),
        fault_(*reinterpret_cast<const backend::Fault*>(device.fault().pointer())),
        writer_(device, kMostOfSmallLoop),
        bases_(loop.body->parameters.size()) {
    for (std::size_t i = 0; i < bases_.size(); ++i) {
      const ir::Type& type = loop.body->parameters[i]->type;
      const bool is_far = type.size() > kMostOfSmallLoop || i >= loop.inputs.size();
      arguments_.push_back(is_far ? Slot{.is_own = true, .far = &bases_[i]}
                                  : writer_.memory().lend(type.bytes()));
    }
    iteration_ = writer_.write_iteration(loop, arguments_);
  }

  [[nodiscard]] bool is_written() const {
    return !writer_.gave_up() && !(loop_.as<ir::RepeatLayout>().stops && arguments_[0].far);
  }

  void launch(backend::Buffers parameters, backend::Address /*scratch*/) override {
    const auto& layout = loop_.as<ir::RepeatLayout>();
    const auto bytes = [&](std::size_t i) {
      return arguments_[i].far ? 0 : loop_.inputs[i]->type.bytes();
    };
    for (std::size_t i = 0; i < bases_.size(); ++i) {
      bases_[i] = parameters[i].pointer();
      std::copy_n(bases_[i], bytes(i), arguments_[i].at);
    }
    const char* flags = arguments_[0].at;
    const int64_t count = loop_.results[0].size();
    for (int64_t i = 0; i != layout.iterations; ++i) {
      if (layout.stops && std::count(flags, flags + count, 0) == count) break;
      if (i % 16 == 15) {
        check_for_interrupt();
        // After a bad index the condition may hold for ever.
        if (layout.iterations == ir::RepeatLayout::kUnbounded && fault_.raised != 0) break;
      }
      run_calls(iteration_);
    }
    for (std::size_t i = 0; i < layout.carries; ++i)
      std::copy_n(arguments_[i].at, bytes(i), bases_[i]);
  }

 private:
  const ir::Node& loop_;
  const backend::Fault& fault_;
  BytecodeWriter writer_;
  std::vector<char*> bases_;
  Slots arguments_;
  Calls iteration_;
};

}  // namespace

KernelPointer make_small_loop(const ir::Node& loop, backend::Device& device) {
  const int64_t iterations = loop.as<ir::RepeatLayout>().iterations;
  if (iterations != ir::RepeatLayout::kUnbounded && iterations < kFewestSmallIterations)
    return nullptr;
  // The others have kernels of their own, and what follows them is fused into those.
  const auto is_plain = [](const ir::Value& x) {
    return !x->body && (!has(x->op, ir::kBig) || x->op == ir::Op::Reduce ||
                        x->op == ir::Op::Segment || x->op == ir::Op::Matmul);
  };
  if (!std::ranges::all_of(ir::topological_order(loop.body->results), is_plain)) return nullptr;
  auto kernel = std::make_unique<SmallLoop>(loop, device);
  return kernel->is_written() ? std::move(kernel) : nullptr;
}

}  // namespace tindra::cpu
