// How generated code refers to memory and to numbers.
#pragma once

#include <cstdint>
#include <string>

#include "tindra/dtype.h"

namespace tindra::gpu {

// Buffer numbers beyond a program's own. Those below kFault are pieces of scratch.
constexpr int kFault = -2;

// Each function returns an expression.
class Spelling {
 public:
  virtual ~Spelling() = default;

  virtual std::string input(int buffer, DType dtype) = 0;
  virtual std::string output(int buffer, DType dtype) = 0;
  // A u32, or a u64.
  virtual std::string word(std::uint64_t value, bool wide) = 0;
  std::string word(std::uint64_t value) { return word(value, false); }
  // An idx.
  virtual std::string index(std::int64_t value) = 0;
  // `dividend` is the name of an idx.
  virtual std::string quotient(const std::string& dividend, std::int64_t divisor) = 0;
};

}  // namespace tindra::gpu
