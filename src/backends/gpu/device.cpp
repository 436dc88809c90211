#include "backends/gpu/device.h"

#include "backends/gpu/codegen/prelude.h"
#include "backends/gpu/kernel_library.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/vendor_matmul.h"
#include "core/vectors.h"

namespace tindra::gpu {
namespace {

using backend::Address;
using ir::Op;

// The generated kernels of one wave.
class GeneratedKernels : public backend::Kernel {
 public:
  GeneratedKernels(const WaveSource& wave, Driver& driver, KernelLibrary& library, Address fault)
      : driver_(driver), fault_(fault) {
    scratch_bytes = wave.scratch_bytes();
    launches = 0;
    for (const KernelSource* source : wave.kernels_in_order()) {
      Launch& launch = launches_.emplace_back();
      launch.function = &library.request(source->label(), source->text());
      launch.grid = source->grid();
      launches += launch.count = source->launches();
      launch.words = source->words();
      if (launch.words.empty()) launch.words.push_back(0);
      for (const KernelSource::Parameter& parameter : source->parameters()) {
        launch.buffers.emplace_back(parameter.buffer, parameter.buffer < kFault
                                                          ? wave.scratch_offset(parameter.buffer)
                                                          : 0);
      }
    }
  }

  void load() override {
    for (Launch& launch : launches_) {
      launch.launcher = driver_.launcher(*launch.function, launch.grid, std::move(launch.words));
    }
  }

  void launch(backend::Buffers buffers, Address scratch) override {
    for (const Launch& launch : launches_) {
      addresses_.clear();
      for (const auto& [buffer, offset] : launch.buffers) {
        addresses_.push_back(buffer >= 0        ? buffers[buffer]
                             : buffer == kFault ? fault_
                                                : scratch + offset);
      }
      for (int64_t i = 0; i < launch.count; ++i) launch.launcher->launch(addresses_);
    }
  }

 private:
  struct Launch {
    const FunctionHandle* function = nullptr;
    Grid grid;
    int64_t count = 1;
    std::vector<std::uint32_t> words;
    std::vector<std::pair<int, int64_t>> buffers;  // With the offset of each piece of scratch.
    std::unique_ptr<Launcher> launcher;
  };

  Driver& driver_;
  Address fault_;
  std::vector<Launch> launches_;
  std::vector<Address> addresses_;
};

void add_task(WaveSource& wave, const backend::Task& task) {
  switch (task.node ? task.node->op : Op::Copy) {
    case Op::Reduce: return add_reduce(wave, task);
    case Op::Cumulative: return add_cumulative(wave, task);
    case Op::Segment: return add_segment(wave, task);
    case Op::Matmul: return add_matmul(wave, task);
    default: return add_loop(wave, task);
  }
}

class GpuDevice : public backend::Device {
 public:
  explicit GpuDevice(std::unique_ptr<Driver> driver)
      : driver_(std::move(driver)),
        library_(*driver_, prelude(driver_->language(), driver_->facts().has_float64)),
        fault_{driver_->allocate(sizeof(backend::Fault)), 0} {
    if (!fault_.base) fail<MemoryError>(driver_->facts().name, " has no free memory");
    const backend::Fault clear;
    driver_->upload(fault_, &clear, sizeof clear);
    implementations_ = {
        vendor_matmul(*driver_),
        {.name = "tiled matmul",
         .op = Op::Matmul,
         .refusal =
             [](const ir::Node& node) {
               return is_floating(node.dtype()) ? "" : "it multiplies only floats";
             },
         .takes_strides = true,
         .takes_epilogue = true},
        {.name = "tree reduction", .op = Op::Reduce, .takes_epilogue = true},
        {.name = "running total", .op = Op::Cumulative},
        {.name = "sorted segments",
         .op = Op::Segment,
         .refusal =
             [](const ir::Node& node) {
               return std::max(node.shape()[0], node.inputs[1]->size()) > 1 << 30
                          ? "it sorts at most 2^30 indices into as many rows"
                          : "";
             },
         .takes_epilogue = true},
    };
    extend(implementations_, fused_recurrence(driver_->facts()));
  }

  [[nodiscard]] const backend::Facts& facts() const override { return driver_->facts(); }
  backend::Queue& queue() override { return *driver_; }
  Address fault() override { return fault_; }
  [[nodiscard]] const std::vector<backend::Implementation>& implementations() const override {
    return implementations_;
  }

  std::vector<std::unique_ptr<backend::Kernel>> prepare(const backend::Wave& wave) override {
    std::vector<std::unique_ptr<backend::Kernel>> kernels;
    WaveSource source(facts());
    std::vector<const backend::Task*> sweeps;
    for (const backend::Task& task : wave) {
      if (task.implementation && task.implementation->make_kernel) {
        kernels.push_back(task.implementation->make_kernel(task));
      } else if (task.node && task.node->body) {
        sweeps.push_back(&task);
      } else {
        add_task(source, task);
      }
    }
    add_sweeps(source, sweeps);
    kernels.push_back(std::make_unique<GeneratedKernels>(source, *driver_, library_, fault_));
    return kernels;
  }

  int64_t finish_preparing() override { return library_.build(); }

 private:
  std::unique_ptr<Driver> driver_;
  KernelLibrary library_;
  Address fault_;
  std::vector<backend::Implementation> implementations_;
};

}  // namespace

std::unique_ptr<backend::Device> make_device(std::unique_ptr<Driver> driver) {
  return std::make_unique<GpuDevice>(std::move(driver));
}

}  // namespace tindra::gpu
