// Device memory, cached so that a steady loop never asks the driver for any.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "device/device.h"
#include "tindra/device.h"

namespace tindra::runtime {

// A freed block can be reused at once, because a device runs its work in order.
class Allocator {
 public:
  struct Block {
    void* base = nullptr;
    int64_t bytes = 0;
  };

  // It holds at most the device's memory, or TINDRA_MEMORY_LIMIT bytes.
  Allocator(backend::Device& device, DeviceStatistics& statistics);

  // Throws MemoryError.
  Block allocate(int64_t bytes);
  // May be called from any thread.
  void release(Block block);

  [[nodiscard]] int64_t limit() const { return limit_; }

 private:
  void empty_cache();

  backend::Device& device_;
  DeviceStatistics& statistics_;
  int64_t limit_;
  std::mutex mutex_;
  // Ordered by address, so that a loop meets the same addresses again and can be replayed.
  std::map<int64_t, std::set<void*>> cached_;
  int64_t cached_bytes_ = 0;
};

}  // namespace tindra::runtime
