// Collects the memory that a Gemm is to fetch for the work after it.
#pragma once

#include <vector>

#include "backends/cpu/vector_kernels.h"

namespace tindra::cpu {

// The addresses are only hints, so they need not be valid.
class PrefetchList {
 public:
  void clear() { pieces_.clear(); }

  void add(const char* first, std::int64_t bytes) {
    for (std::int64_t i = 0; i < bytes; i += Upcoming::kPieceBytes) pieces_.push_back(first + i);
  }

  // Good until the list changes.
  [[nodiscard]] Upcoming pieces() const {
    return {pieces_.data(), pieces_.data() + pieces_.size()};
  }

 private:
  std::vector<const char*> pieces_;
};

}  // namespace tindra::cpu
