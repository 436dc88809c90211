#include "backends/gpu/streams/timer.h"

#include "backends/gpu/process_guard.h"
#include "backends/gpu/streams/stream.h"
#include "runtime/profiler.h"

namespace tindra::gpu::streams {
namespace {

using runtime::Profiler;

constexpr std::size_t kMostUnread = 1024;

}  // namespace

double Timer::microseconds(const Event& from, const Event& to) const {
  float milliseconds = 0;
  calls_.check(calls_.milliseconds_between(&milliseconds, from.get(), to.get()),
               "read a kernel's time");
  return 1e3 * milliseconds;
}

Timer::Event Timer::record(bool in_graph) const {
  Handle stream = stream_.enter();
  Handle handle = nullptr;
  calls_.check(calls_.create_event(&handle, kTimedEvent), "create an event");
  Event event(handle, [destroy = calls_.destroy_event](Handle unused) {
    if (drivers_are_usable()) destroy(unused);
  });
  calls_.check((in_graph ? calls_.record_event_in_graph : calls_.record_event)(handle, stream),
               "record an event");
  return event;
}

void Timer::add_span(Marks& marks, int row, bool in_graph, FunctionRef<void()> work) const {
  if (marks.events.empty()) marks.events.push_back(record(in_graph));
  work();
  marks.events.push_back(record(in_graph));
  marks.rows.push_back(row);
}

void Timer::time_launch(const std::shared_ptr<Marks>& marks, FunctionRef<void()> launch) {
  if (!anchor_) {
    anchor_ = record(false);
    calls_.check(calls_.finish_event(anchor_.get()), "finish queued work");
    anchor_time_ = Profiler::now();
  }
  while (marks->is_unread || unread_.size() >= kMostUnread) read_oldest();
  launch();
  unread_.push_back({marks, record(false)});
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
  calls_.check(calls_.finish_event(done.get()), "finish queued work");
  anchor_time_ += microseconds(anchor_, done);
  anchor_ = done;
  double start = anchor_time_ - microseconds(marks->events.front(), marks->events.back());
  for (std::size_t i = 0; i < marks->rows.size(); ++i) {
    const double duration = microseconds(marks->events[i], marks->events[i + 1]);
    Profiler::get()->add_span(marks->rows[i], start, duration);
    start += duration;
  }
}

}  // namespace tindra::gpu::streams
