// How a compiled step finds its own batch, so that many steps run in one call. The trainer of
// tindra::nn and that of the Keras backend both use it.
#pragma once

#include <map>

#include "tindra/transforms.h"

namespace tindra::nn {

using std::int64_t;

// Throws unless the arrays have the same number of rows, and at least one.
int64_t count_rows(const Arrays& arrays);

// Whether so much data leaves `device` room for a model, its optimizer and its activations.
bool fits_on(const Device& device, int64_t bytes);

// Arrays with a row for each example, where steps can reach them.
struct Rows {
  // They go to the current device, unless they do not fit on it.
  explicit Rows(const Arrays& given);
  // They are on `holder` already.
  Rows(Arrays placed, const Device& holder);

  Arrays arrays;
  Device device;
  int64_t count;
  int64_t bytes = 0;
  bool stay_on_host = false;
};

class Feed;

// The order of the rows and the place reached in it. Both are in variables, whose addresses last,
// so that the recording of a step serves every epoch and every feed.
class Cursor {
 public:
  // Unless `is_ordered`, rows are taken as they come.
  explicit Cursor(bool is_ordered);

  // The next `count` rows of each array. A step calls it.
  Arrays take(const Arrays& arrays, int64_t count);

 private:
  friend class Feed;
  const Variable& order_for(int64_t rows);

  bool is_ordered_;
  Variable row_;
  std::map<int64_t, Variable> orders_;
  const Feed* placed_by_ = nullptr;
};

// Moves a cursor over `count` rows from `first` on.
class Feed {
 public:
  // Steps that differ only through the cursor, and so can be queued as one repetition.
  struct Steps {
    int64_t count, batch_size;
  };

  Feed(Cursor& cursor, Rows rows, int64_t first, int64_t count, int64_t batch_size);

  [[nodiscard]] int64_t steps() const;
  [[nodiscard]] const Device& device() const { return rows_.device; }
  // The numbers of the rows, in their order from now on. The cursor must be an ordered one.
  void reorder(std::vector<std::int32_t> order);
  // The same, for a random order that is the same on every platform.
  void shuffle(std::uint64_t seed);

  // Places the cursor at the step `first`, and gives as many of those before `last` as go together.
  // The caller then queues them, on `arrays`.
  Steps next(int64_t first, int64_t last);
  [[nodiscard]] const Arrays& arrays() const { return part_; }

 private:
  void load_part(int64_t number);

  Cursor& cursor_;
  Rows rows_;
  int64_t first_, count_, batch_size_;
  int64_t steps_per_part_;           // Of those that go to the device together.
  std::vector<std::int32_t> order_;  // Empty while rows are taken as they come.
  Arrays part_;
  int64_t part_number_ = -1, next_step_ = -1;
};

// A function of a batch, compiled to take its rows by a cursor.
class Stepper {
 public:
  Stepper(Function on_batch, bool is_ordered);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  // Forgets what was traced.
  void retrace();
  // Queues the steps from `first` up to `last` of a feed of `cursor`, and returns the results of
  // the last.
  Arrays run(Feed& feed, int64_t first, int64_t last) const;

  Cursor cursor;

 private:
  Function on_batch_;
  std::optional<Compiled> compiled_;
};

}  // namespace tindra::nn
