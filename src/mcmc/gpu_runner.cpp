// The host only queues steps, many at a time, and reads the counts a batch late.
#include <algorithm>
#include <chrono>
#include <cstring>

#include "backends/gpu/device.h"
#include "backends/gpu/shuffle_check.h"
#include "core/text.h"
#include "core/vectors.h"
#include "mcmc/chain_kernel.h"
#include "mcmc/costs.h"
#include "mcmc/runner.h"
#include "runtime/check/checking.h"
#include "runtime/executable.h"
#include "runtime/explain.h"
#include "runtime/profiler.h"

namespace tindra::mcmc {
namespace {

using backend::Address;
using runtime::Storage;
using Clock = std::chrono::steady_clock;

// A kernel that runs the whole model ends when its chain does. A batched program goes on for two
// batches after the end, so those are short.
constexpr std::chrono::microseconds kWholeBatch{8000}, kSplitBatch{1000};
constexpr int64_t kMostRecordedLaunches = 256, kMostRecordedSteps = 32;

class OnGpu : public Runner {
 public:
  OnGpu(const Model& model, Chains& chains, runtime::Context& context)
      : chains_(chains),
        context_(context),
        device_(dynamic_cast<gpu::GpuDevice&>(context.device())),
        costs_(
            gpu_costs(model.function.graph, chains.size(), device_.properties().multiprocessors)),
        function_(sort_constant_indices(model.function, 0)),
        split_(split_model(function_, chains.size(), costs_.whole <= costs_.together)),
        kernel_(split_, chains.form, chains.memory_bytes, chains.size(),
                device_.driver().language(), gpu::with_checked_shuffles(device_)),
        plan_(context, static_cast<int64_t>(sizeof chains.settings + chains.schedule.size())),
        counts_(context, chains.size() * static_cast<int64_t>(sizeof(chain::Counts))),
        constants_(context, std::max<int64_t>(kernel_.constant_bytes, 1)),
        exchange_(context, kernel_.exchange_bytes * chains.size()),
        rows_(context, std::max<int64_t>(chains.rows->bytes(), 1)),
        buffers_{plan_.address(),     counts_.address(), constants_.address(),
                 exchange_.address(), rows_.address(),   device_.fault()} {
    context.statistics.kernels_compiled += device_.prepare_program([&] {
      if (!split_.middle.results.empty())
        middle_.emplace(split_.middle, compiler::Updates{}, device_);
      function_handle_ = &device_.library().request("chains", kernel_.text);
    });
    ++context.statistics.programs_compiled;
    const std::string grid = cat(device_.library().name(*function_handle_), ", ", chains.size(),
                                 " x ", kernel_.threads, " threads");
    explanation = middle_ ? cat("each step is a batched program of ", middle_->launches(),
                                " launches, then a block for each chain (", grid, ")\n",
                                runtime::explain("the model", *middle_, {}).details)
                          : cat("each chain runs whole, in one block of one kernel (", grid, ")");
    if (runtime::Profiler* profiler = runtime::Profiler::get()) {
      const auto held = profiler->lock();
      if (middle_) middle_->add_to_profile(*profiler, context.statistics.programs_compiled);
      row_ = profiler->add_row(queue(), device_.properties().name, "chains", grid);
    }
    if (context.reference)
      notify_once("TINDRA_CHECK does not cover the kernel that runs the sampler's chains");
    upload();
    launcher(0)->launch(buffers_);  // Only the head. Some drivers compile at this point.
    if (middle_) prepare_middle();
    watch_ = queue().watch(counts_.address(), counts_.bytes());
  }

  void work() override {
    std::unique_lock<std::recursive_mutex> held;
    if (runtime::Profiler* profiler = runtime::Profiler::get()) held = profiler->lock();
    const auto start = Clock::now();
    if (middle_) {
      for (int64_t i = 0; i < batch_; ++i) recording_ ? recording_->replay() : take_steps();
      context_.statistics.launches += batch_ * steps_ * (middle_->launches() + 1);
    } else {
      if (steps_ != batch_) launcher_ = launcher(steps_ = batch_);
      launch_chains();
      ++context_.statistics.launches;
    }
    if (watch_) {
      watch_->look(chains_.counts.data());
    } else {
      queue().download(chains_.counts.data(), counts_.address(), counts_.bytes());
    }
    // The wait was for the batch before, so a change shows a call later.
    if (std::exchange(is_settled_, true) &&
        Clock::now() - start < (middle_ ? kSplitBatch : kWholeBatch) && batch_ < 1 << 20) {
      batch_ *= middle_ ? 2 : 4;
      is_settled_ = false;
    }
  }

  void finish() override {
    queue().download(chains_.counts.data(), counts_.address(), counts_.bytes());
    queue().download(chains_.memory.data(), address(kernel_.memory), std::ssize(chains_.memory));
    queue().download(chains_.positions.data(), address(kernel_.position),
                     std::ssize(chains_.positions));
    queue().download(chains_.rows->address().pointer(), rows_.address(), chains_.rows->bytes());
  }

 private:
  backend::Queue& queue() { return context_.queue(); }

  [[nodiscard]] Address address(const ChainKernel::Region& region) const {
    return exchange_.address() + region.offset * chains_.size();
  }

  std::unique_ptr<gpu::Launcher> launcher(int64_t steps) {
    return device_.driver().launcher(
        *function_handle_, {chains_.size(), kernel_.threads},
        {static_cast<std::uint32_t>(chains_.size()), static_cast<std::uint32_t>(steps)});
  }

  void upload() {
    bring_to_host(function_.constants);
    for (std::size_t i = 0; i < function_.constants.size(); ++i) {
      const Storage& constant = *function_.constants[i]->data;
      queue().upload(constants_.address() + kernel_.constants[i], constant.address().pointer(),
                     function_.constants[i]->type.bytes());
    }
    queue().upload(plan_.address(), &chains_.settings, sizeof chains_.settings);
    queue().upload(plan_.address() + sizeof chains_.settings, chains_.schedule.data(),
                   std::ssize(chains_.schedule));
    queue().upload(counts_.address(), chains_.counts.data(), counts_.bytes());
    queue().upload(address(kernel_.memory), chains_.memory.data(), std::ssize(chains_.memory));
    queue().upload(address(kernel_.position), chains_.positions.data(),
                   std::ssize(chains_.positions));
    if (std::ranges::max(chains_.counts, {}, &chain::Counts::kept).kept > 0)
      queue().upload(rows_.address(), chains_.rows->address().pointer(), chains_.rows->bytes());
  }

  void prepare_middle() {
    middle_->load();
    is_interruptible = middle_->waits();
    const bool has_long_loop = std::ranges::any_of(middle_->launch_list(), [](const auto& launch) {
      return launch.body != nullptr && launch.kernel->waits;
    });
    // A trajectory that diverges makes NaNs, and no harm is done.
    if (context_.reference) middle_->check_with({context_.reference, false, "the model's program"});
    arena_.emplace(context_, std::max<int64_t>(middle_->arena_bytes(), 1));
    std::vector<Address> external;
    external.reserve(split_.middle.parameters.size() + kernel_.returned.size());
    for (const auto& region : kernel_.sent) external.push_back(address(region));
    for (const int64_t offset : kernel_.constants)
      external.push_back(constants_.address() + offset);
    for (const auto& region : kernel_.returned) external.push_back(address(region));
    bound_ = middle_->bind(std::move(external), arena_->address());

    launcher_ = launcher(1);
    // Libraries set themselves up in their first call, which cannot be recorded.
    middle_->launch(bound_, arena_->address());
    const auto fitting =
        static_cast<int64_t>(static_cast<double>(kSplitBatch.count()) / costs_.together);
    steps_ =
        std::clamp<int64_t>(std::min(fitting, kMostRecordedLaunches / (middle_->launches() + 1)), 1,
                            kMostRecordedSteps);
    if (has_long_loop) {
      notify_once(
          "a long loop in the log density makes the host wait at every gradient; give a while_loop "
          "max_steps of at most 256");
    } else if (!middle_->waits() &&
               middle_->launches() <= device_.properties().most_recorded_launches) {
      recording_ = queue().record([&] { take_steps(); });
    }
    if (!recording_) steps_ = 1;
  }

  void launch_chains() {
    const auto launch = [&] { launcher_->launch(buffers_); };
    row_ == backend::kNone ? launch() : queue().time(row_, launch);
  }

  void take_steps() {
    for (int64_t i = 0; i < steps_; ++i) {
      middle_->launch(bound_, arena_->address());
      launch_chains();
    }
  }

  Chains& chains_;
  runtime::Context& context_;
  gpu::GpuDevice& device_;
  Costs costs_;
  WithConstants function_;
  Split split_;
  ChainKernel kernel_;
  Storage plan_, counts_, constants_, exchange_, rows_;
  std::vector<Address> buffers_;
  const gpu::FunctionHandle* function_handle_ = nullptr;
  std::unique_ptr<gpu::Launcher> launcher_;
  int row_ = backend::kNone;  // In the profile.

  std::optional<runtime::Executable> middle_;
  std::optional<Storage> arena_;
  std::vector<Address> bound_;
  std::unique_ptr<backend::Recording> recording_;
  std::unique_ptr<backend::Watch> watch_;

  int64_t steps_ = 0;  // Of a launch, or of a recording.
  int64_t batch_ = 1;  // Steps of the whole model, or recordings, between two looks.
  bool is_settled_ = false;
};

}  // namespace

std::unique_ptr<Runner> run_on_gpu(const Model& model, Chains& chains, runtime::Context& context) {
  if (model.dtype == DType::Float64 && !context.device().properties().has_float64)
    fail<TypeError>("sample: ", context.device().properties().name,
                    " has no float64; sample on the CPU, or with dtype float32",
                    context.device().properties().float64_advice);
  return std::make_unique<OnGpu>(model, chains, context);
}

}  // namespace tindra::mcmc
