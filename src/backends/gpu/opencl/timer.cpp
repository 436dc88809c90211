#include "backends/gpu/opencl/timer.h"

#include <utility>

#include "runtime/profiler.h"

namespace tindra::gpu::opencl {
namespace {

using runtime::Profiler;

constexpr std::size_t kMostUnread = 4096;

double microseconds(Bits from, Bits to) {
  return static_cast<double>(static_cast<std::int64_t>(to - from)) / 1e3;
}

}  // namespace

void Timer::time(int row, FunctionRef<void()> work) {
  row_ = row;
  const auto end_span = [&] { unread_.push_back({std::exchange(row_, -1), nullptr}); };
  try {
    work();
  } catch (...) {
    end_span();
    throw;
  }
  end_span();
}

void Timer::timed(FunctionRef<void(Handle*)> enqueue) {
  while (unread_.size() >= kMostUnread) read_oldest();
  if (!host_origin_) host_origin_ = Profiler::now();
  Handle event = nullptr;
  enqueue(&event);
  unread_.push_back({row_, Owned(event, Release{api().clReleaseEvent})});
}

void Timer::collect() {
  require_usable_drivers();
  while (!unread_.empty()) read_oldest();
}

void Timer::read_oldest() {
  const Unread oldest = std::move(unread_.front());
  unread_.pop_front();
  Handle event = oldest.event.get();
  if (!event) {
    if (start_) Profiler::get()->add_span(oldest.row, *start_, duration_);
    start_.reset();
    duration_ = 0;
    return;
  }
  check(api().clWaitForEvents(1, &event), "finish queued work");
  const auto when = [&](unsigned what) {
    return query<Bits>(api().clGetEventProfilingInfo, event, what);
  };
  if (!device_origin_) device_origin_ = when(kCommandQueued);
  const Bits start = when(kCommandStart);
  if (!start_) start_ = host_origin_.value_or(0) + microseconds(*device_origin_, start);
  duration_ += microseconds(start, when(kCommandEnd));
}

}  // namespace tindra::gpu::opencl
