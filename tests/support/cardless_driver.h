// A driver for a card that is not there. It compiles, and does nothing else.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "backends/gpu/driver.h"

namespace tindra::testing {

class CardlessDriver : public gpu::Driver {
 public:
  using Compiler = std::function<std::string(const std::string& source)>;

  CardlessDriver(backend::Facts facts, gpu::Language language, Compiler compiler)
      : facts_(std::move(facts)), language_(language), compiler_(std::move(compiler)) {}

  [[nodiscard]] const backend::Facts& facts() const override { return facts_; }
  [[nodiscard]] gpu::Language language() const override { return language_; }
  // Never the same, so that the disk cache cannot answer.
  [[nodiscard]] std::string compiler_identity() const override { return identity_; }
  [[nodiscard]] int parallel_compiles() const override { return 1; }
  std::string compile(const std::string& source) override { return compiler_(source); }
  std::vector<gpu::FunctionHandle> load(const std::string& binary,
                                        const std::vector<std::string>& names) override {
    for (const std::string& name : names) EXPECT_NE(binary.find(name), binary.npos) << name;
    return {names.size(), this};
  }
  std::unique_ptr<gpu::Launcher> launcher(gpu::FunctionHandle, const gpu::Grid&,
                                          std::vector<std::uint32_t>) override {
    return nullptr;
  }
  void* allocate(std::int64_t) override { return this; }
  void release(void*) override {}
  void upload(backend::Address, const void*, std::int64_t) override {}
  void download(void*, backend::Address, std::int64_t) override {}
  void copy(backend::Address, backend::Address, std::int64_t) override {}
  void synchronize() override {}
  void throttle() override {}

 private:
  backend::Facts facts_;
  gpu::Language language_;
  Compiler compiler_;
  std::string identity_ = std::to_string(std::random_device{}());
};

}  // namespace tindra::testing
