#include "backends/gpu/streams/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/gpu/process_guard.h"
#include "core/interrupts.h"
#include "core/shape.h"
#include "core/text.h"
#include "distributed/world.h"
#include "runtime/profiler.h"

namespace tindra::gpu::streams {
namespace {

using backend::Address;

// The driver's own waits cannot be interrupted.
void finish(const Calls& calls, int (*query)(Handle), Handle work) {
  int status = kSuccess;
  distributed::World* const ranks = distributed::world();
  const auto start = distributed::RollCall::Clock::now();
  wait_until([&] {
    if (ranks) ranks->look_from_device(start);
    return (status = query(work)) != kNotReady;
  });
  calls.check(status, "finish queued work");
}

class RecordedGraph final : public backend::Recording {
 public:
  RecordedGraph(const Stream& stream, Handle graph, Timer& timer,
                std::shared_ptr<Timer::Marks> marks)
      : stream_(stream), timer_(timer), marks_(std::move(marks)), graph_(graph) {
    const int status = calls_.instantiate(&executable_, graph);
    if (status != kSuccess || calls_.counts_references)
      calls_.destroy_graph(std::exchange(graph_, nullptr));
    calls_.check(status, "instantiate a graph");
  }
  ~RecordedGraph() override {
    if (!stream_.try_enter()) return;
    if (!calls_.counts_references) calls_.finish_stream(stream_.handle());
    calls_.destroy_executable(executable_);
    if (graph_) calls_.destroy_graph(graph_);
  }
  RecordedGraph(const RecordedGraph&) = delete;
  RecordedGraph& operator=(const RecordedGraph&) = delete;

  void replay() override {
    const auto launch = [&] {
      calls_.check(calls_.launch_executable(executable_, stream_.enter()), "launch a graph");
    };
    marks_ ? timer_.time_launch(marks_, launch) : launch();
  }

 private:
  const Stream& stream_;
  const Calls& calls_ = stream_.calls();
  Timer& timer_;
  std::shared_ptr<Timer::Marks> marks_;
  Handle graph_;
  Handle executable_ = nullptr;
};

// Only a copy to pinned memory returns before it is done.
class PinnedWatch final : public backend::Watch {
 public:
  PinnedWatch(const Stream& stream, Address from, std::int64_t bytes)
      : stream_(stream), from_(from), bytes_(bytes) {}
  ~PinnedWatch() override {
    if (!stream_.try_enter()) return;
    calls_.finish_stream(stream_.handle());
    if (memory_) calls_.unpin(memory_);
    for (Handle event : arrived_) {
      if (event) calls_.destroy_event(event);
    }
  }
  PinnedWatch(const PinnedWatch&) = delete;
  PinnedWatch& operator=(const PinnedWatch&) = delete;

  bool look(void* to) override {
    Handle stream = stream_.enter();
    const std::size_t newer = looks_++ % 2, older = 1 - newer;
    if (!memory_) calls_.check(calls_.pin(&memory_, 2 * bytes_, 0), "pin host memory");
    if (!arrived_[newer])
      calls_.check(calls_.create_event(&arrived_[newer], kUntimedEvent), "create an event");
    char* copies = static_cast<char*>(memory_);
    calls_.check(calls_.download(copies + newer * bytes_, device_pointer(from_), bytes_, stream),
                 "download");
    calls_.check(calls_.record_event(arrived_[newer], stream), "record an event");
    if (!arrived_[older]) return false;
    finish(calls_, calls_.query_event, arrived_[older]);
    std::memcpy(to, copies + older * bytes_, bytes_);
    return true;
  }

 private:
  const Stream& stream_;
  const Calls& calls_ = stream_.calls();
  Address from_;
  std::int64_t bytes_;
  void* memory_ = nullptr;
  std::array<Handle, 2> arrived_{};
  std::size_t looks_ = 0;
};

}  // namespace

Stream::Stream(const Calls& calls, int device) : calls_(calls), device_(device) {
  require_usable_drivers();
  calls_.check(calls_.open_device(&context_, device), "open the device");
  try {
    enter();
    calls_.check(calls_.create_stream(&stream_, kNonBlockingStream), "create a stream");
  } catch (...) {
    calls_.close_device(device_);
    throw;
  }
}

Stream::~Stream() {
  if (!try_enter()) return;
  calls_.finish_stream(stream_);
  for (const Staging& staging : staging_) {
    if (staging.memory) calls_.unpin(staging.memory);
    if (staging.drained) calls_.destroy_event(staging.drained);
  }
  for (Handle event : {newer_mark_, older_mark_, ordering_mark_}) {
    if (event) calls_.destroy_event(event);
  }
  for (Handle side : side_streams_) {
    if (side) calls_.destroy_stream(side);
  }
  calls_.destroy_stream(stream_);
  calls_.close_device(device_);
}

Handle Stream::enter() const {
  require_usable_drivers();
  calls_.check(calls_.select_device(context_), "select the device");
  return stream_;
}

bool Stream::try_enter() const noexcept {
  return drivers_are_usable() && calls_.select_device(context_) == kSuccess;
}

void Stream::enter_outside_recording(std::string_view action) const {
  if (is_recording_) fail<DeviceError>("the driver cannot ", action, " while it records a graph");
  enter();
}

void* Stream::allocate(std::int64_t bytes) {
  enter();
  Pointer pointer = 0;
  const int status = calls_.allocate(&pointer, std::max<std::int64_t>(bytes, 1));
  if (status == kOutOfMemory) return nullptr;
  calls_.check(status, "allocate memory");
  return reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

void Stream::release(void* base) {
  if (!base || !try_enter()) return;
  if (is_recording_) {
    released_while_recording_.push_back(base);
    return;
  }
  // Freeing does not promise to wait. An error here stays, and the next call reports it.
  calls_.finish_stream(stream_);
  calls_.release(device_pointer({base}));
}

void Stream::mark(Handle& event) {
  if (!event) calls_.check(calls_.create_event(&event, kUntimedEvent), "create an event");
  calls_.check(calls_.record_event(event, stream_), "record an event");
}

void Stream::advance_staging() {
  mark(staging_[current_staging_].drained);
  const std::size_t next = (current_staging_ + 1) % staging_.size();
  if (staging_[next].drained) finish(calls_, calls_.query_event, staging_[next].drained);
  current_staging_ = next;
  staged_bytes_ = 0;
}

void Stream::upload(Address to, const void* from, std::int64_t bytes) {
  enter_outside_recording("upload");
  for (std::int64_t done = 0; done < bytes;) {
    if (staged_bytes_ == kStagingBytes) advance_staging();
    void*& memory = staging_[current_staging_].memory;
    if (!memory) calls_.check(calls_.pin(&memory, kStagingBytes, 0), "pin host memory");
    char* place = static_cast<char*>(memory) + staged_bytes_;
    const std::int64_t part = std::min(bytes - done, kStagingBytes - staged_bytes_);
    std::memcpy(place, static_cast<const char*>(from) + done, part);
    calls_.check(calls_.upload(device_pointer(to + done), place, part, stream_), "upload");
    staged_bytes_ += round_up(part, 256);
    done += part;
  }
}

void Stream::download(void* to, Address from, std::int64_t bytes) {
  enter_outside_recording("download");
  synchronize();
  if (bytes == 0) return;
  calls_.check(calls_.download(to, device_pointer(from), bytes, stream_), "download");
  calls_.check(calls_.finish_stream(stream_), "download");
}

void Stream::copy(Address to, Address from, std::int64_t bytes) {
  enter();
  if (bytes == 0 || to == from) return;
  calls_.check(calls_.copy(device_pointer(to), device_pointer(from), bytes, stream_), "copy");
}

void Stream::synchronize() {
  enter_outside_recording("wait");
  finish(calls_, calls_.query_stream, stream_);
  // All staging is free again, so a program that uploads little never pins a second buffer.
  current_staging_ = 0;
  staged_bytes_ = 0;
}

void Stream::throttle() {
  enter_outside_recording("wait");
  std::swap(newer_mark_, older_mark_);
  mark(newer_mark_);
  if (older_mark_) finish(calls_, calls_.query_event, older_mark_);
}

std::unique_ptr<backend::Watch> Stream::watch(Address from, std::int64_t bytes) {
  return std::make_unique<PinnedWatch>(*this, from, bytes);
}

void Stream::order(Handle leader, Handle follower) {
  if (!ordering_mark_)
    calls_.check(calls_.create_event(&ordering_mark_, kUntimedEvent), "create an event");
  calls_.check(calls_.record_event(ordering_mark_, leader), "record an event");
  calls_.check(calls_.follow_event(follower, ordering_mark_, 0), "order two streams");
}

void Stream::branch(FunctionRef<void()> work) {
  if (!is_recording_) return work();
  enter();
  Handle& side = side_streams_[branches_++ % side_streams_.size()];
  if (!side) calls_.check(calls_.create_stream(&side, kNonBlockingStream), "create a stream");
  order(stream_, side);
  std::swap(stream_, side);
  try {
    work();
  } catch (...) {
    std::swap(stream_, side);
    throw;
  }
  std::swap(stream_, side);
}

void Stream::rejoin() {
  const std::size_t used = std::min(std::exchange(branches_, 0), side_streams_.size());
  for (std::size_t i = 0; i < used; ++i) order(side_streams_[i], stream_);
}

int Stream::end_recording(Handle& graph) {
  branches_ = 0;
  const int status = calls_.end_capture(stream_, &graph);
  is_recording_ = false;
  for (void* base : std::exchange(released_while_recording_, {})) release(base);
  return status;
}

std::unique_ptr<backend::Recording> Stream::record(FunctionRef<void()> work) {
  if (!calls_.begin_capture || (!calls_.record_event_in_graph && runtime::Profiler::get()))
    return nullptr;
  enter_outside_recording("start a recording");
  // Relaxed, so that `work` and other threads may still allocate and load code.
  calls_.check(calls_.begin_capture(stream_, kRelaxedCapture), "record a graph");
  is_recording_ = true;
  marks_ = nullptr;
  Handle graph = nullptr;
  try {
    work();
  } catch (...) {
    if (end_recording(graph) == kSuccess && graph) calls_.destroy_graph(graph);
    throw;
  }
  calls_.check(end_recording(graph), "record a graph");
  return std::make_unique<RecordedGraph>(*this, graph, timer_, std::move(marks_));
}

std::unique_ptr<backend::Recording> Stream::record_loop(FunctionRef<void(std::uint64_t)> work) {
  // A loop's body cannot hold the events that time it.
  if (!calls_.begin_loop || runtime::Profiler::get()) return nullptr;
  enter_outside_recording("start a recording");
  Handle graph = nullptr, body = nullptr;
  std::uint64_t condition = 0;
  if (calls_.begin_loop(context_, stream_, &graph, &condition) != kSuccess) return nullptr;
  is_recording_ = true;
  try {
    work(condition);
    calls_.check(end_recording(body), "record a loop");
  } catch (...) {
    if (is_recording_) end_recording(body);
    calls_.destroy_graph(graph);
    throw;
  }
  try {
    return std::make_unique<RecordedGraph>(*this, graph, timer_, nullptr);
  } catch (const DeviceError&) {
    return nullptr;  // Nor can it hold all that a library may queue.
  }
}

void Stream::time(int row, FunctionRef<void()> work) {
  if (!calls_.record_event_in_graph || !may_record) {
    const auto marks = std::make_shared<Timer::Marks>();
    return timer_.time_launch(marks, [&] { timer_.add_span(*marks, row, false, work); });
  }
  // Between events of the stream itself, an idle device would also time the host's launch.
  if (!is_recording_) return record([&] { time(row, work); })->replay();
  if (!marks_) marks_ = std::make_shared<Timer::Marks>();
  timer_.add_span(*marks_, row, true, work);
}

}  // namespace tindra::gpu::streams
