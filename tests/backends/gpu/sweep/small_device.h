// The OpenCL device, posing as one on which a small recurrence takes the paths of a large one.
#pragma once

#include <algorithm>

#include "backends/gpu/device.h"

namespace tindra::testing {

// A real driver with other limits, none of them beyond its own.
class DriverWithFacts : public gpu::Driver {
 public:
  DriverWithFacts(std::unique_ptr<gpu::Driver> real, backend::Facts facts)
      : real_(std::move(real)), facts_(std::move(facts)) {}

  [[nodiscard]] const backend::Facts& facts() const override { return facts_; }
  [[nodiscard]] gpu::Language language() const override { return real_->language(); }
  [[nodiscard]] std::string compiler_identity() const override {
    return real_->compiler_identity();
  }
  [[nodiscard]] int parallel_compiles() const override { return real_->parallel_compiles(); }
  std::string compile(const std::string& source) override { return real_->compile(source); }
  std::vector<gpu::FunctionHandle> load(const std::string& binary,
                                        const std::vector<std::string>& names) override {
    return real_->load(binary, names);
  }
  std::unique_ptr<gpu::Launcher> launcher(gpu::FunctionHandle function, const gpu::Grid& grid,
                                          std::vector<std::uint32_t> words) override {
    return real_->launcher(function, grid, std::move(words));
  }
  void* allocate(std::int64_t bytes) override { return real_->allocate(bytes); }
  void release(void* base) override { real_->release(base); }
  void upload(backend::Address to, const void* from, std::int64_t bytes) override {
    real_->upload(to, from, bytes);
  }
  void download(void* to, backend::Address from, std::int64_t bytes) override {
    real_->download(to, from, bytes);
  }
  void copy(backend::Address to, backend::Address from, std::int64_t bytes) override {
    real_->copy(to, from, bytes);
  }
  void synchronize() override { real_->synchronize(); }
  void throttle() override { real_->throttle(); }

 private:
  std::unique_ptr<gpu::Driver> real_;
  backend::Facts facts_;
};

enum class SweepTemplate : std::uint8_t { Row, Grid };

// It has one sweep template. The cost model would keep small sizes off the grid.
inline std::unique_ptr<backend::Device> small_device(backend::Facts facts, SweepTemplate only) {
  auto device =
      gpu::make_device(std::make_unique<DriverWithFacts>(gpu::open_opencl(0), std::move(facts)));
  // The row template is the first choice, and the grid template takes what it refuses. It is
  // changed in place because a device knows its implementations by their addresses.
  const auto row =
      std::ranges::find(device->implementations(), ir::Op::Sweep, &backend::Implementation::op);
  const_cast<backend::Implementation&>(*row).refusal = [only](const ir::Node&) {
    return only == SweepTemplate::Row ? "" : "the test says so";
  };
  return device;
}

}  // namespace tindra::testing
