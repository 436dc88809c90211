#pragma once

#include "backends/gpu/driver.h"

namespace tindra::testing {

// A real driver with other limits, none of them beyond its own.
class DriverWithProperties : public gpu::Driver {
 public:
  DriverWithProperties(std::unique_ptr<gpu::Driver> real, backend::DeviceProperties properties)
      : real_(std::move(real)), properties_(std::move(properties)) {}

  [[nodiscard]] const backend::DeviceProperties& properties() const override { return properties_; }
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
  backend::DeviceProperties properties_;
};

}  // namespace tindra::testing
