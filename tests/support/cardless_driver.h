// A driver for a card that is not there, which compiles every kernel afresh.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "backends/gpu/absent_card.h"

namespace tindra::testing {

inline std::unique_ptr<gpu::Driver> cardless_driver(
    backend::DeviceProperties properties, gpu::Language language,
    std::function<std::string(const std::string& source)> compile) {
  const auto on_load = [](const std::string& binary, const std::vector<std::string>& names) {
    for (const std::string& name : names) EXPECT_NE(binary.find(name), binary.npos) << name;
  };
  // The identity is never the same, so that the disk cache cannot answer.
  return gpu::open_absent({std::move(properties), language, std::to_string(std::random_device{}()),
                           std::move(compile), on_load});
}

}  // namespace tindra::testing
