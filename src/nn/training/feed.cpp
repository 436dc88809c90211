#include "nn/training/feed.h"

#include <numeric>

#include "core/shape.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/initializers.h"
#include "tindra/distributed.h"
#include "tindra/ops.h"

namespace tindra::nn {
namespace {

Array scalar(int64_t value) { return {std::vector{static_cast<std::int32_t>(value)}, {}}; }

Array indices(const std::vector<std::int32_t>& rows) { return {rows, {std::ssize(rows)}}; }

std::vector<std::int32_t> rows_in_order(int64_t first, int64_t count) {
  std::vector<std::int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

}  // namespace

int64_t count_rows(const Arrays& arrays) {
  for (const Array& x : arrays) {
    if (x.ndim() == 0) fail("received a scalar as data, expected a row for each example");
    if (x.shape()[0] != arrays[0].shape()[0]) {
      fail("received arrays of ", arrays[0].shape()[0], " and of ", x.shape()[0],
           " rows, expected the same number in each");
    }
  }
  const int64_t count = arrays.at(0).shape()[0];
  if (count < 1 || count > INT32_MAX) fail("received ", count, " rows, expected 1 to ", INT32_MAX);
  return count;
}

bool fits_on(const Device& device, int64_t bytes) { return bytes <= device.memory() / 3; }

Rows::Rows(Arrays placed, const Device& holder)
    : arrays(std::move(placed)), device(holder), count(count_rows(arrays)) {
  for (const Array& x : arrays) bytes += x.size() * static_cast<int64_t>(itemsize(x.dtype()));
}

Rows::Rows(const Arrays& given) : Rows(given, current_device()) {
  stay_on_host = !device.name().starts_with("cpu") && !fits_on(device, bytes);
  const Device home = stay_on_host ? Device("cpu") : device;
  const DeviceScope scope(home);
  for (Array& x : arrays) x = x.to(home);
  evaluate(arrays);
}

Cursor::Cursor(bool is_ordered) : is_ordered_(is_ordered), row_(scalar(0)) {}

Arrays Cursor::take(const Arrays& arrays, int64_t count) {
  const Array start = row_.value();
  Array rows = start + arange(0, count, 1, DType::Int32);
  if (is_ordered_) rows = tindra::take(order_for(count_rows(arrays)).value(), rows);
  row_.assign(start + count);
  Arrays batch;
  for (const Array& x : arrays) batch.push_back(tindra::take(x, rows, 0));
  return batch;
}

const Variable& Cursor::order_for(int64_t rows) {
  return orders_.try_emplace(rows, zeros({rows}, DType::Int32)).first->second;
}

Feed::Feed(Cursor& cursor, Rows rows, int64_t first, int64_t count, int64_t batch_size)
    : cursor_(cursor),
      rows_(std::move(rows)),
      first_(first),
      count_(count),
      batch_size_(std::min(batch_size, count)) {
  if (batch_size < 1) fail("received a batch size of ", batch_size, ", expected at least 1");
  const int64_t batch_bytes = std::max<int64_t>(rows_.bytes / rows_.count * batch_size_, 1);
  steps_per_part_ =
      rows_.stay_on_host ? std::max<int64_t>(rows_.device.memory() / 16 / batch_bytes, 1) : steps();
}

int64_t Feed::steps() const { return ceil_div(count_, batch_size_); }

void Feed::reorder(std::vector<std::int32_t> order) {
  if (std::ssize(order) != count_)
    fail("received an order of ", order.size(), " rows, expected ", count_);
  if (!cursor_.is_ordered_) fail("received an order for a cursor that takes rows as they come");
  order_ = std::move(order);
  part_number_ = -1;
}

void Feed::shuffle(std::uint64_t seed) {
  std::vector<std::int32_t> order = rows_in_order(first_, count_);
  for (std::size_t i = order.size(); i > 1; --i)
    std::swap(order[i - 1], order[next_bits(seed) % i]);
  reorder(std::move(order));
}

void Feed::load_part(int64_t number) {
  part_ = rows_.arrays;
  if (!cursor_.is_ordered_ && !rows_.stay_on_host) return;
  const int64_t start = number * steps_per_part_ * batch_size_;
  const int64_t size = std::min(steps_per_part_ * batch_size_, count_ - start);
  auto order = order_.empty() ? rows_in_order(first_ + start, size) : part(order_, start, size);
  if (rows_.stay_on_host) {
    {
      const DeviceScope scope(Device("cpu"));
      for (Array& x : part_) x = take(x, indices(order), 0);
      evaluate(part_);
    }
    rows_.device.throttle();
    for (Array& x : part_) x = x.to(rows_.device);
    order = rows_in_order(0, size);
  }
  order.resize(part_[0].shape()[0]);
  if (cursor_.is_ordered_) cursor_.order_for(std::ssize(order)).assign(indices(order));
}

Feed::Steps Feed::next(int64_t first, int64_t last) {
  if (first < 0 || first >= last || last > steps())
    fail("received the steps from ", first, " up to ", last, ", expected some of ", steps());
  const int64_t number = first / steps_per_part_;
  const bool is_loaded = number == part_number_ && cursor_.placed_by_ == this;
  if (!is_loaded) load_part(number);
  if (!is_loaded || first != next_step_) {
    const int64_t offset = cursor_.is_ordered_ || rows_.stay_on_host ? 0 : first_;
    cursor_.row_.assign(scalar(offset + first % steps_per_part_ * batch_size_));
  }
  cursor_.placed_by_ = this;
  part_number_ = number;

  const int64_t whole_steps = count_ / batch_size_;
  const bool is_whole = first < whole_steps;
  next_step_ = is_whole ? std::min({last, whole_steps, (number + 1) * steps_per_part_}) : last;
  return {next_step_ - first, is_whole ? batch_size_ : count_ % batch_size_};
}

Stepper::Stepper(Function on_batch, bool is_ordered)
    : cursor(is_ordered), on_batch_(std::move(on_batch)) {
  retrace();
}

void Stepper::retrace() {
  // The first argument is empty, and has as many rows as the batch.
  compiled_ = jit([this](const Arrays& arguments) {
    Arrays batch = cursor.take(part(arguments, 1), arguments[0].shape()[0]);
    for (Array& x : batch) x = distributed::split(x);
    return on_batch_(batch);
  });
}

Arrays Stepper::run(Feed& feed, int64_t first, int64_t last) const {
  const DeviceScope scope(feed.device());
  Arrays results;
  while (first < last) {
    const auto [count, batch_size] = feed.next(first, last);
    const Array sizer(&count, {batch_size, 0}, DType::Int32);
    results = compiled_.value().repeat(joined(Arrays{sizer}, feed.arrays()), count);
    first += count;
  }
  return results;
}

}  // namespace tindra::nn
