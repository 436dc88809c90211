// Adding a device's arrays across ranks.
#pragma once

#include "device/device.h"

namespace tindra::backend {

// A library that does it. Every rank makes the same calls in the same order.
class Sums {
 public:
  virtual ~Sums() = default;

  // Whether its calls wait for the device, and so cannot be recorded.
  [[nodiscard]] virtual bool waits() const = 0;

  // Queues a sum in place, of float32, float64, int32 or int64. Work that is queued before `await`
  // may overlap with it, and must leave `vector` alone.
  virtual void start(Address vector, const ir::Type& type) = 0;
  virtual void await(Address vector, const ir::Type& type) = 0;
  // Queues the raising of this rank's Fault if any rank's is raised.
  virtual void share_fault(Address fault) = 0;
};

// StartSum and AwaitSum for any device. Unless `vendor` gives a library, they go through MPI.
std::vector<Implementation> sums_across_ranks(Queue& queue, Address fault,
                                              const std::function<Sums*()>& vendor = {});

}  // namespace tindra::backend
