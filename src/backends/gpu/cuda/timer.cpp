#include "backends/gpu/cuda/timer.h"

#include "backends/gpu/cuda/stream.h"
#include "backends/gpu/process_guard.h"
#include "runtime/profiler.h"

namespace tindra::gpu::cuda {
namespace {

using runtime::Profiler;

constexpr std::size_t kMostUnread = 1024;

double microseconds(const Timer::Event& from, const Timer::Event& to) {
  float milliseconds = 0;
  check(api().cuEventElapsedTime(&milliseconds, from.get(), to.get()), "read a kernel's time");
  return 1e3 * milliseconds;
}

}  // namespace

Timer::Event Timer::record(unsigned flags) const {
  Handle stream = stream_.enter();
  Handle handle = nullptr;
  check(api().cuEventCreate(&handle, CU_EVENT_DEFAULT), "create an event");
  Event event(handle, [](Handle unused) {
    if (drivers_are_usable()) api().cuEventDestroy(unused);
  });
  check(api().cuEventRecordWithFlags(handle, stream, flags), "record an event");
  return event;
}

void Timer::add_span(Marks& marks, int row, FunctionRef<void()> work) const {
  if (marks.events.empty()) marks.events.push_back(record(CU_EVENT_RECORD_EXTERNAL));
  work();
  marks.events.push_back(record(CU_EVENT_RECORD_EXTERNAL));
  marks.rows.push_back(row);
}

void Timer::time_launch(const std::shared_ptr<Marks>& marks, FunctionRef<void()> launch) {
  if (!anchor_) {
    anchor_ = record(CU_EVENT_RECORD_DEFAULT);
    check(api().cuEventSynchronize(anchor_.get()), "finish queued work");
    anchor_time_ = Profiler::now();
  }
  while (marks->is_unread || unread_.size() >= kMostUnread) read_oldest();
  launch();
  unread_.push_back({marks, record(CU_EVENT_RECORD_DEFAULT)});
  marks->is_unread = true;
}

void Timer::collect() {
  while (!unread_.empty()) read_oldest();
}

void Timer::read_oldest() {
  stream_.enter();
  const auto [marks, done] = std::move(unread_.front());
  unread_.pop_front();
  marks->is_unread = false;
  check(api().cuEventSynchronize(done.get()), "finish queued work");
  anchor_time_ += microseconds(anchor_, done);
  anchor_ = done;
  double start = anchor_time_ - microseconds(marks->events.front(), marks->events.back());
  for (std::size_t i = 0; i < marks->rows.size(); ++i) {
    const double duration = microseconds(marks->events[i], marks->events[i + 1]);
    Profiler::get()->add_span(marks->rows[i], start, duration);
    start += duration;
  }
}

}  // namespace tindra::gpu::cuda
