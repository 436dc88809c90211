// The OpenCL device, posing as one on which a small recurrence takes the paths of a large one.
#pragma once

#include <algorithm>

#include "backends/gpu/device.h"
#include "backends/gpu/driver_kinds.h"
#include "support/driver_with_properties.h"

namespace tindra::testing {

enum class SweepTemplate : std::uint8_t { Row, Grid };

// It has one sweep template. The cost model would keep small sizes off the grid.
inline std::unique_ptr<backend::Device> small_device(backend::DeviceProperties properties,
                                                     SweepTemplate only) {
  auto device = gpu::make_device(
      std::make_unique<DriverWithProperties>(gpu::kOpenClKind.open(0), std::move(properties)));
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
