// The loop primitive.
#pragma once

#include "ir/node.h"

namespace tindra::ir {

// A Scan's operands are its carries, its inputs, and values that every iteration shares. Its body
// takes the same, with one row of each input, and returns the new carries and then a row of each
// output. Its results are the final carries, the outputs, and the carries as each iteration
// received them, which derivatives need. Results that nothing uses are never stored.
struct ScanLayout {
  int64_t length = 0;
  bool reverse = false;
  std::size_t carries = 0;
  std::size_t inputs = 0;
  // Why this loop of matrix products is not a Recurrence, if that is worth telling.
  std::string why_unfused;
  // Whether carry 0 is of bools, and no iteration changes a carry once they are all false.
  bool stops = false;
  // Whether `legalise` is to look for recurrences in it.
  bool fuses = false;

  void describe(Fields& fields) const;
};

// A Repeat is the compiler's form of any loop; see compiler/repeat.h.
struct RepeatLayout {
  static constexpr int64_t kUnbounded = -1;

  int64_t iterations;
  std::size_t carries;
  bool stops;  // Whether it may end once its first carry, of bools, is all false.

  void describe(Fields& fields) const;
};

// The final carries and the outputs of a loop whose body computes `results` from `parameters`: the
// carries, then rows of the inputs. Whatever depends on neither is computed once, outside the loop.
Values scan(const ScanLayout& layout, const Values& carries, const Values& inputs,
            const Values& parameters, const Values& results);

}  // namespace tindra::ir
