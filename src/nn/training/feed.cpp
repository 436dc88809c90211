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

Rows::Rows(const Arrays& given) : device(current_device()), count(count_rows(given)) {
  for (const Array& x : given) bytes += x.size() * static_cast<int64_t>(itemsize(x.dtype()));
  stay_on_host = !device.name().starts_with("cpu") && bytes > device.memory() / 3;
  const Device home = stay_on_host ? Device("cpu") : device;
  const DeviceScope scope(home);
  for (const Array& x : given) arrays.push_back(x.to(home));
  evaluate(arrays);
}

Stepper::Stepper(Function on_batch, bool is_ordered)
    : on_batch_(std::move(on_batch)), is_ordered_(is_ordered), cursor_(scalar(0)) {
  retrace();
}

void Stepper::retrace() {
  // The first argument is empty, and has as many rows as the batch.
  compiled_ = jit([this](const Arrays& arguments) {
    const int64_t count = arguments[0].shape()[0];
    const Array start = cursor_.value();
    Array rows = start + arange(0, count, 1, DType::Int32);
    if (is_ordered_) rows = take(order_for(arguments[1].shape()[0]).value(), rows);
    cursor_.assign(start + count);
    Arrays batch;
    for (const Array& x : part(arguments, 1)) batch.push_back(distributed::split(take(x, rows, 0)));
    return on_batch_(batch);
  });
}

const Variable& Stepper::order_for(int64_t rows) {
  return orders_.try_emplace(rows, zeros({rows}, DType::Int32)).first->second;
}

Feed::Feed(Stepper& stepper, Rows rows, int64_t first, int64_t count, int64_t batch_size)
    : stepper_(stepper),
      rows_(std::move(rows)),
      first_(first),
      batch_size_(std::min(batch_size, count)),
      order_(count) {
  if (batch_size < 1) fail("received a batch size of ", batch_size, ", expected at least 1");
  std::iota(order_.begin(), order_.end(), first);
  const int64_t batch_bytes = std::max<int64_t>(rows_.bytes / rows_.count * batch_size_, 1);
  steps_per_part_ =
      rows_.stay_on_host ? std::max<int64_t>(rows_.device.memory() / 16 / batch_bytes, 1) : steps();
}

int64_t Feed::steps() const { return ceil_div(std::ssize(order_), batch_size_); }

void Feed::shuffle(std::uint64_t seed) {
  std::iota(order_.begin(), order_.end(), first_);
  for (std::size_t i = order_.size(); i > 1; --i)
    std::swap(order_[i - 1], order_[next_bits(seed) % i]);
  part_number_ = -1;
}

void Feed::seek(int64_t step) {
  const int64_t number = step / steps_per_part_;
  if (number == part_number_ && step == next_step_) return;
  if (number != part_number_) {
    const auto size = static_cast<std::size_t>(steps_per_part_ * batch_size_);
    std::vector<std::int32_t> order = part(order_, number * size, size);
    part_ = rows_.arrays;
    if (rows_.stay_on_host) {
      {
        const DeviceScope scope(Device("cpu"));
        for (Array& x : part_) x = take(x, indices(order), 0);
        evaluate(part_);
      }
      rows_.device.throttle();
      for (Array& x : part_) x = x.to(rows_.device);
      std::iota(order.begin(), order.end(), 0);
    }
    order.resize(part_[0].shape()[0]);
    if (stepper_.is_ordered_) stepper_.order_for(std::ssize(order)).assign(indices(order));
    part_number_ = number;
  }
  const int64_t offset = stepper_.is_ordered_ || rows_.stay_on_host ? 0 : first_;
  stepper_.cursor_.assign(scalar(offset + step % steps_per_part_ * batch_size_));
}

Arrays Feed::run(int64_t first, int64_t last) {
  const DeviceScope scope(rows_.device);
  const int64_t whole_steps = std::ssize(order_) / batch_size_;
  Arrays results;
  for (int64_t step = first; step < last; step = next_step_) {
    seek(step);
    const bool is_whole = step < whole_steps;
    const int64_t size = is_whole ? batch_size_ : std::ssize(order_) % batch_size_;
    const int64_t end =
        is_whole ? std::min({last, whole_steps, (part_number_ + 1) * steps_per_part_}) : last;
    const Array sizer(order_.data(), {size, 0}, DType::Int32);
    results = stepper_.compiled_.value().repeat(joined(Arrays{sizer}, part_), end - step);
    next_step_ = end;
  }
  return results;
}

}  // namespace tindra::nn
