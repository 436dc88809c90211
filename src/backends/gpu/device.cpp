#include "backends/gpu/device.h"

#include <map>

#include "backends/gpu/codegen/prelude.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/linalg.h"
#include "backends/gpu/kernels/masked_matmul.h"
#include "backends/gpu/packer.h"
#include "backends/gpu/recorded_loop.h"
#include "backends/gpu/vendor_factorisations.h"
#include "backends/gpu/vendor_libraries.h"
#include "backends/gpu/watchdog.h"
#include "core/vectors.h"
#include "device/sums.h"

namespace tindra::gpu {
namespace {

using backend::Address;
using ir::Op;

int64_t most_blocks_in_launch(const PackedLaunch& launch, const backend::DeviceProperties& card) {
  constexpr int64_t kLargestCluster = 8;
  const int64_t blocks = ceil_div(launch.grid.blocks, launches_for_watchdog(launch.work, card));
  return round_up(std::max<int64_t>(blocks, card.multiprocessors), kLargestCluster);
}

class GeneratedKernel : public backend::Kernel {
 public:
  GeneratedKernel(const StageSource& stage, const PackedLaunch& launch, Driver& driver,
                  Address fault)
      : driver_(driver),
        fault_(fault),
        function_(*launch.function),
        grid_(launch.grid),
        words_(launch.words),
        repeats_(launch.count),
        most_blocks_(most_blocks_in_launch(launch, driver.properties())) {
    scratch_bytes = stage.scratch_bytes();
    launches = repeats_ * ceil_div(grid_.blocks, most_blocks_);
    for (const int buffer : launch.buffers)
      buffers_.emplace_back(buffer, buffer < kFault ? stage.scratch_offset(buffer) : 0);
  }

  void load() override {
    Grid piece = grid_;
    for (int64_t first = 0; first < grid_.blocks; first += piece.blocks) {
      piece.blocks = std::min(most_blocks_, grid_.blocks - first);
      const auto words = KernelSource::launch_words(words_, first, driver_.properties());
      launchers_.push_back(driver_.launcher(function_, piece, words));
    }
  }

  void launch(backend::Buffers buffers, Address scratch) override {
    addresses_.clear();
    for (const auto& [buffer, offset] : buffers_) {
      addresses_.push_back(buffer >= 0        ? buffers[buffer]
                           : buffer == kFault ? fault_
                                              : scratch + offset);
    }
    for (int64_t i = 0; i < repeats_; ++i) {
      for (const auto& launcher : launchers_) launcher->launch(addresses_);
    }
  }

 private:
  Driver& driver_;
  Address fault_;
  const FunctionHandle& function_;
  Grid grid_;
  std::vector<std::uint32_t> words_;
  std::vector<std::pair<int, int64_t>> buffers_;  // With the offset of each piece of scratch.
  int64_t repeats_, most_blocks_;
  std::vector<std::unique_ptr<Launcher>> launchers_;
  std::vector<Address> addresses_;
};

class OnDriver : public GpuDevice {
 public:
  explicit OnDriver(std::unique_ptr<Driver> driver)
      : driver_(std::move(driver)),
        library_(*driver_, prelude(driver_->language(), driver_->properties().has_float64,
                                   driver_->properties().has_fma)),
        fault_{driver_->allocate(sizeof(backend::Fault)), 0} {
    if (!fault_.base) fail<MemoryError>(driver_->properties().name, " has no free memory");
    const backend::Fault clear;
    driver_->upload(fault_, &clear, sizeof clear);
    const auto sortable = [](const ir::Node& node) {
      return std::max(node.shape()[0], node.inputs[1]->size()) > 1 << 30
                 ? "it sorts at most 2^30 indices into as many rows"
                 : "";
    };
    const backend::DeviceProperties& properties = driver_->properties();
    const auto undivided = [&](Template each) {
      each.implementation = mindful_of_watchdog(each.implementation, properties);
      return each;
    };
    for (const Template& each :
         {undivided(split_matmul(properties)),
          undivided(panel_matmul(properties)),
          gemv(),
          undivided({vendor_matmul(*driver_)}),
          matrix_core_matmul(properties),
          tiled_matmul(),
          undivided({vendor_biased_matmul(*driver_)}),
          undivided(split_masked_matmul(properties)),
          tiled_masked_matmul(),
          convolution_by_phases(properties),
          undivided(split_convolution(properties)),
          Template{even_padding(*driver_)},
          undivided({vendor_convolution(*driver_)}),
          matrix_core_convolution(properties),
          tiled_convolution(),
          packed_gemv(),
          decoding_attention(properties),
          radix_argsort(),
          Template{fourier_for_vendor(*driver_)},
          Template{vendor_fourier(*driver_)},
          fused_attention(Op::Attention, properties),
          fused_attention(Op::AttentionGrad, properties),
          depthwise_convolution(properties),
          Template{backend::host_callback(*driver_)},
          Template{
              {.name = "tree reduction", .op = Op::Reduce, .takes_epilogue = true},
              [](StageSource&stage, const backend::Task&task) { add_reductions(stage, {&task}); }},
          Template{{.name = "running total", .op = Op::Cumulative}, add_cumulative},
          Template{{.name = "sorted segments",
          .op = Op::Segment,
          .refusal = sortable,
          .takes_epilogue = true,
          .gathers_operand = true},
                   add_segment}}) {
      implementations_.push_back(each.implementation);
      writers_.push_back(each.write);
    }
    extend(implementations_, vendor_factorisations(*driver_));
    writers_.resize(implementations_.size());
    for (const Template& each : linalg_templates(properties)) {
      implementations_.push_back(each.implementation);
      writers_.push_back(each.write);
    }
    extend(implementations_, fused_recurrence(properties));
    extend(implementations_,
           backend::sums_across_ranks(*driver_, fault_, [this] { return driver_->vendor_sums(); }));
  }

  ~OnDriver() override { driver_->release(fault_.base); }
  OnDriver(const OnDriver&) = delete;
  OnDriver& operator=(const OnDriver&) = delete;

  [[nodiscard]] const backend::DeviceProperties& properties() const override {
    return driver_->properties();
  }
  backend::Queue& queue() override { return *driver_; }
  Address fault() override { return fault_; }
  Driver& driver() override { return *driver_; }
  KernelLibrary& library() override { return library_; }
  [[nodiscard]] const std::vector<backend::Implementation>& implementations() const override {
    return implementations_;
  }

  [[nodiscard]] bool runs_chains() const override { return true; }

  std::vector<backend::Prepared> prepare(std::span<const backend::Task> stage,
                                         backend::CompileContext* context) override {
    std::vector<backend::Prepared> kernels;
    StageSource source(properties());
    std::vector<const backend::Task*> sweeps;
    std::map<int, Tasks> chains;
    for (const backend::Task& task : stage) {
      if (task.chain.number != backend::kNone) {
        chains[task.chain.number].push_back(&task);
      } else if (task.implementation && task.implementation->make_kernel) {
        kernels.emplace_back(prepare_alone(task)).stands_alone = true;
      } else if (task.node && task.node->body) {
        sweeps.push_back(&task);
      } else {
        source.begin_tasks({&task});
        (task.node ? writers_[task.implementation - implementations_.data()] : add_loop)(source,
                                                                                         task);
      }
    }
    for (const auto& [number, tasks] : chains) {
      source.begin_tasks(tasks);
      (tasks[0]->chain.rows > 0 ? add_row_chain : add_reductions)(source, tasks);
    }
    source.begin_tasks(sweeps);
    add_sweeps(source, sweeps);
    for (PackedLaunch& launch : packer_.pack(source, context)) {
      kernels.push_back({std::make_unique<GeneratedKernel>(source, launch, *driver_, fault_),
                         std::move(launch.work),
                         cat(library_.name(*launch.function), ", ", launch.grid.blocks, " x ",
                             launch.grid.threads, " threads",
                             launch.count > 1 ? cat(", ", launch.count, " times") : "")});
    }
    return kernels;
  }

  std::unique_ptr<backend::RecordedLoop> record_loop(FunctionRef<void()> body, Address flags,
                                                     int64_t count) override {
    return gpu::record_loop(*this, body, flags, count);
  }

  int64_t finish_preparing() override { return library_.build(); }

 private:
  // A library that cannot plan some work is not asked again, and the program is prepared anew.
  backend::Prepared prepare_alone(const backend::Task& task) {
    try {
      return backend::prepare_whole(task);
    } catch (const DeviceError& error) {
      if (!task.implementation->library_version) throw;
      disabled.emplace(task.implementation->name, error.what());
      notify_once(
          cat("not using ", task.implementation->name, ", which will be slower; ", error.what()));
      throw;
    }
  }

  std::unique_ptr<Driver> driver_;
  KernelLibrary library_;
  Packer packer_{library_, driver_->properties()};
  Address fault_;
  std::vector<backend::Implementation> implementations_;
  std::vector<decltype(Template::write)> writers_;  // For the first of those.
};

}  // namespace

std::unique_ptr<GpuDevice> make_device(std::unique_ptr<Driver> driver) {
  return std::make_unique<OnDriver>(std::move(driver));
}

}  // namespace tindra::gpu
