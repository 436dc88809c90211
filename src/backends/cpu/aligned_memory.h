// Memory that a thread keeps from one kernel to the next.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tindra::cpu {

class AlignedMemory {
 public:
  // At least `bytes`, starting on a cache line. It moves only when it grows.
  char* reserve(std::int64_t bytes) {
    const auto lines = (static_cast<std::size_t>(bytes) + sizeof(Line) - 1) / sizeof(Line);
    if (lines > lines_.size()) lines_.resize(lines);
    return reinterpret_cast<char*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };

  std::vector<Line> lines_;
};

}  // namespace tindra::cpu
