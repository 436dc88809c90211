#include "runtime/allocator.h"

#include <bit>
#include <cstdlib>

#include "core/text.h"

namespace tindra::runtime {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// Few enough sizes that blocks get reused; large blocks waste at most 3%.
int64_t size_class(int64_t bytes) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  return round_up(std::max<int64_t>(bytes, 1),
                  std::max<int64_t>(256, power / (bytes < 16 * kMebibyte ? 4 : 32)));
}

int64_t memory_limit(int64_t memory) {
  const char* text = std::getenv("TINDRA_MEMORY_LIMIT");
  if (!text || !*text) return memory;
  char* end = nullptr;
  const int64_t limit = std::strtoll(text, &end, 10);
  if (*end || limit <= 0) fail("TINDRA_MEMORY_LIMIT is '", text, "', expected a number of bytes");
  return std::min(limit, memory);
}

}  // namespace

Allocator::Allocator(backend::Device& device, DeviceStatistics& statistics)
    : device_(device), statistics_(statistics), limit_(memory_limit(device.properties().memory)) {}

Allocator::Block Allocator::allocate(int64_t bytes) {
  const int64_t size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  const int64_t in_use = statistics_.bytes_reserved - cached_bytes_;
  const auto hand_out = [&](void* base) {
    statistics_.peak_bytes_in_use = std::max(statistics_.peak_bytes_in_use, in_use + size);
    return Block{base, size};
  };
  if (const auto found = cached_.find(size); found != cached_.end() && !found->second.empty()) {
    cached_bytes_ -= size;
    return hand_out(found->second.extract(found->second.begin()).value());
  }
  const auto ask_driver = [&] {
    return statistics_.bytes_reserved + size <= limit_ ? device_.queue().allocate(size) : nullptr;
  };
  // The cache is of sizes that are not wanted now, so it may not grow without bound.
  if (cached_bytes_ > std::max(64 * kMebibyte, in_use / 8)) empty_cache();
  void* base = ask_driver();
  if (!base) {
    empty_cache();
    base = ask_driver();
  }
  if (const int64_t largest = device_.properties().largest_buffer; !base && size > largest) {
    fail<MemoryError>(device_.properties().name, " is out of memory: an array needs ",
                      format_bytes(double(size)), ", and its driver allows ",
                      format_bytes(double(largest)), " in one buffer. Try a smaller batch");
  }
  if (!base) {
    fail<MemoryError>(device_.properties().name, " is out of memory: ", format_bytes(double(size)),
                      " more is needed, while Tindra uses ", format_bytes(double(in_use)),
                      " of at most ", format_bytes(double(limit_)), ". Try a smaller batch");
  }
  ++statistics_.allocations;
  statistics_.bytes_reserved += size;
  statistics_.peak_bytes_reserved =
      std::max(statistics_.peak_bytes_reserved, statistics_.bytes_reserved);
  return hand_out(base);
}

void Allocator::release(Block block) {
  const std::lock_guard lock(mutex_);
  cached_[block.bytes].insert(block.base);
  cached_bytes_ += block.bytes;
}

void Allocator::empty_cache() {
  for (const auto& [size, bases] : cached_) {
    for (void* base : bases) device_.queue().release(base);
  }
  cached_.clear();
  statistics_.bytes_reserved -= std::exchange(cached_bytes_, 0);
}

}  // namespace tindra::runtime
