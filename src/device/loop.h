// Fused element-wise work: what the compiler hands to a back end in place of many primitives.
#pragma once

#include <array>
#include <vector>

#include "ir/attributes.h"

namespace tindra::backend {

// Instructions and buffers are named by their position. This names neither.
constexpr int kNone = -1;

// An element of a buffer, as a function of the position in a loop.
struct Access {
  int buffer = kNone;
  int64_t offset = 0;
  Shape strides;        // One for each of the loop's extents.
  int dynamic = kNone;  // An int64 instruction whose value is added.
};

struct Instruction {
  enum class Kind : std::uint8_t {
    Compute,      // The element-wise `op` of `operands`, with the primitive's `attributes`.
    Constant,     // The ir::ConstantBits in `attributes`.
    Position,     // The element number of `access` itself, as int64.
    Load,         // The element at `access`.
    Accumulator,  // In an epilogue, the big operation's result at this position.
  };

  Kind kind = Kind::Compute;
  DType dtype = DType::Float32;
  ir::Op op = ir::Op::Copy;
  std::vector<int> operands;
  ir::Attributes attributes;
  Access access;
};

struct Store {
  Access access;
  int value = kNone;
  // Held back while the device's fault is raised.
  bool guarded = false;
  int condition = kNone;  // A bool instruction. Where it is false, nothing is stored.
};

// For each position of `extents`, in any order: the instructions, then the stores. A buffer that is
// both loaded and stored is touched only at the position's own element.
struct Loop {
  Shape extents;
  std::vector<Instruction> instructions;
  std::vector<Store> stores;
  int yield = kNone;  // The instruction that a reduction combines.
  int64_t reach = 0;  // The size of the largest array that it indexes.

  [[nodiscard]] int64_t size() const { return element_count(extents); }
  // Whether `access` walks its buffer in step with the loop's row-major position.
  [[nodiscard]] bool is_contiguous(const Access& access) const {
    return access.dynamic == kNone && (size() == 1 || access.strides == row_major_strides(extents));
  }
};

}  // namespace tindra::backend
