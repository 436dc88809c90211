#include "ir/callback.h"

#include "device/device.h"

namespace tindra::backend {
namespace {

thread_local bool calling_back = false;

class CallbackKernel : public Kernel {
 public:
  CallbackKernel(const Task& task, Queue& queue)
      : node_(task.node), operands_(task.operands), results_(task.results), queue_(queue) {
    waits = true;
  }

  void launch(Buffers buffers, Address /*scratch*/) override {
    std::vector<ir::Bytes> arguments, results;
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      ir::Bytes& bytes = arguments.emplace_back(node_->inputs[i]->type.bytes());
      if (!bytes.empty())
        queue_.download(bytes.data(), buffers[operands_[i].buffer], std::ssize(bytes));
    }
    for (const ir::Type& type : node_->results) results.emplace_back(type.bytes());
    const bool is_enabled = arguments.front()[0] != std::byte{0};
    arguments.erase(arguments.begin());
    if (is_enabled) call(arguments, results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results_[i] != kNone && !results[i].empty())
        queue_.upload(buffers[results_[i]], results[i].data(), std::ssize(results[i]));
    }
  }

 private:
  void call(const std::vector<ir::Bytes>& arguments, std::vector<ir::Bytes>& results) const {
    calling_back = true;
    try {
      node_->as<ir::HostFunction>().call(arguments, results);
    } catch (...) {
      calling_back = false;
      throw;
    }
    calling_back = false;
  }

  ir::Value node_;
  std::vector<Operand> operands_;
  std::vector<int> results_;
  Queue& queue_;
};

}  // namespace

Implementation host_callback(Queue& queue) {
  return {.name = "the host",
          .op = ir::Op::Callback,
          .make_kernel =
              [&queue](const Task& task) { return std::make_unique<CallbackKernel>(task, queue); },
          .takes_16_bits = true};
}

bool is_in_callback() { return calling_back; }

}  // namespace tindra::backend
