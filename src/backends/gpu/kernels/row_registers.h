// Which of a row chain's values stay in the registers of the row's lanes.
#pragma once

#include <map>

#include "backends/gpu/codegen/loop_code.h"

namespace tindra::gpu {

// Every lane holds the numbers that are one for the whole row, such as its mean. If the row is
// short, a lane also holds its own positions of whole arrays, so that each is read once.
class RowRegisters {
 public:
  // A lane has `turns` fours of a row of `width`. With none, no whole array is held.
  RowRegisters(const Tasks& tasks, int64_t width, int64_t turns);

  // Declares the variables.
  [[nodiscard]] std::string declarations() const;
  // Statements that read four positions from `at` of each input that is held, for turn `turn`.
  [[nodiscard]] std::string reading(Spelling& kernel) const;
  [[nodiscard]] RowView view(const backend::Loop& loop) const;
  [[nodiscard]] bool holds(int buffer) const { return held_.contains(buffer); }

 private:
  struct Held {
    std::string name;
    DType dtype;
    bool is_whole, is_input;
  };

  [[nodiscard]] bool suits(const backend::Loop& loop, const backend::Access& access,
                           bool is_whole) const;

  int64_t rows_, width_, turns_;
  std::map<int, Held> held_;
  std::vector<int>
      order_;  // Of the buffers, by first use, so that the text does not depend on their numbers.
};

}  // namespace tindra::gpu
