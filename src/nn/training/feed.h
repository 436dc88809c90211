// How a compiled step finds its own batch, so that many steps run in one call.
#pragma once

#include <map>

#include "tindra/transforms.h"

namespace tindra::nn {

using std::int64_t;

// Throws unless the arrays have the same number of rows, and at least one.
int64_t count_rows(const Arrays& arrays);

// Arrays with a row for each example, where steps can reach them.
struct Rows {
  // They go to the current device, unless they would take over a third of its memory.
  explicit Rows(const Arrays& given);

  Arrays arrays;
  Device device;
  int64_t count;
  int64_t bytes = 0;
  bool stay_on_host = false;
};

// A function of a batch, compiled to take its rows from whole arrays.
class Stepper {
 public:
  // Unless `is_ordered`, rows are taken as they come.
  Stepper(Function on_batch, bool is_ordered);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  // Forgets what was traced.
  void retrace();

 private:
  friend class Feed;
  const Variable& order_for(int64_t rows);

  Function on_batch_;
  bool is_ordered_;
  // In variables, whose addresses last, so that a recording serves every epoch.
  Variable cursor_;
  std::map<int64_t, Variable> orders_;
  std::optional<Compiled> compiled_;
};

// Passes over `count` rows from `first` on.
class Feed {
 public:
  Feed(Stepper& stepper, Rows rows, int64_t first, int64_t count, int64_t batch_size);

  [[nodiscard]] int64_t steps() const;
  // The order from now on. It is the same on every platform.
  void shuffle(std::uint64_t seed);
  // Queues the steps from `first` up to `last`, and returns the results of the last.
  Arrays run(int64_t first, int64_t last);

 private:
  void seek(int64_t step);

  Stepper& stepper_;
  Rows rows_;
  int64_t first_, batch_size_;
  int64_t steps_per_part_;  // Of those that go to the device together.
  std::vector<std::int32_t> order_;
  Arrays part_;
  int64_t part_number_ = -1, next_step_ = -1;
};

}  // namespace tindra::nn
