#include "device/sums.h"

#include <map>

#include "distributed/world.h"
#include "ir/ranks.h"

namespace tindra::backend {
namespace {

using distributed::process_world;

// A GPU's arrays pass through the host.
class MpiSums : public Sums {
 public:
  explicit MpiSums(Queue& queue) : queue_(queue) {}

  [[nodiscard]] bool waits() const override { return true; }

  void start(Address vector, const ir::Type& type) override {
    void* data = nullptr;
    if (queue_.is_host()) {
      data = vector.pointer();
    } else {
      Staging& staging = staged_[{vector.base, vector.offset}];
      if (!spare_.empty()) {
        staging = std::move(spare_.back());
        spare_.pop_back();
      }
      staging.resize(std::max<std::size_t>(staging.size(), type.bytes()));
      data = staging.data();
      queue_.download(data, vector, type.bytes());
    }
    process_world()->start_sum(data, static_cast<int>(type.size()), type.dtype);
  }

  void await(Address vector, const ir::Type& type) override {
    if (queue_.is_host()) return process_world()->await_sum(vector.pointer());
    Staging& staging =
        spare_.emplace_back(std::move(staged_.extract({vector.base, vector.offset}).mapped()));
    process_world()->await_sum(staging.data());
    queue_.upload(vector, staging.data(), type.bytes());
  }

  void share_fault(Address fault) override {
    std::int32_t raised = 0;
    queue_.download(&raised, fault, sizeof raised);
    raised = raised != 0;
    process_world()->start_sum(&raised, 1, DType::Int32);
    process_world()->await_sum(&raised);
    if (raised != 0) queue_.upload(fault, &raised, sizeof raised);
  }

 private:
  using Staging = std::vector<std::byte>;

  Queue& queue_;
  std::map<std::pair<void*, int64_t>, Staging> staged_;
  std::vector<Staging> spare_;
};

// The vector moves to the result's buffer, unless the two are one.
class SumKernel : public Kernel {
 public:
  SumKernel(const Task& task, Queue& queue, Address fault, Sums& sums)
      : node_(task.node),
        operand_(task.operands[0].buffer),
        result_(task.results[0]),
        queue_(queue),
        fault_(fault),
        sums_(sums) {
    waits = sums.waits();
  }

  void launch(Buffers buffers, Address /*scratch*/) override {
    const ir::Type& type = node_->results[0];
    if (node_->op == ir::Op::AwaitSum) sums_.await(buffers[operand_], type);
    if (result_ != kNone && buffers[result_] != buffers[operand_])
      queue_.copy(buffers[result_], buffers[operand_], type.bytes());
    if (node_->op == ir::Op::StartSum) {
      sums_.start(buffers[result_], type);
    } else if (node_->as<ir::SumEnding>().shares_fault) {
      sums_.share_fault(fault_);
    }
  }

 private:
  ir::Value node_;
  int operand_, result_;
  Queue& queue_;
  Address fault_;
  Sums& sums_;
};

}  // namespace

std::vector<Implementation> sums_across_ranks(Queue& queue, Address fault,
                                              const std::function<Sums*()>& vendor) {
  Implementation start{.name = "the ranks", .op = ir::Op::StartSum, .overwrites_with = 0};
  start.make_kernel = [&queue, fault, vendor,
                       mpi = std::make_shared<MpiSums>(queue)](const Task& task) {
    Sums* const library = vendor ? vendor() : nullptr;
    return std::make_unique<SumKernel>(task, queue, fault, library ? *library : *mpi);
  };
  Implementation await = start;
  await.op = ir::Op::AwaitSum;
  return {start, await};
}

}  // namespace tindra::backend
