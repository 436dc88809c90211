#include "backends/gpu/cuda/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/gpu/process_guard.h"
#include "core/shape.h"
#include "core/text.h"

namespace tindra::gpu::cuda {
namespace {

using backend::Address;

class Graph final : public backend::Recording {
 public:
  Graph(const Stream& stream, Handle graph, Timer& timer, std::shared_ptr<Timer::Marks> marks)
      : stream_(stream), timer_(timer), marks_(std::move(marks)) {
    check(api().cuGraphInstantiate(&executable_, graph, 0), "instantiate a graph");
  }
  // The driver keeps a graph that is running until it has finished.
  ~Graph() override {
    if (stream_.try_enter()) api().cuGraphExecDestroy(executable_);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void replay() override {
    const auto launch = [&] {
      check(api().cuGraphLaunch(executable_, stream_.enter()), "launch a graph");
    };
    marks_ ? timer_.time_launch(marks_, launch) : launch();
  }

 private:
  const Stream& stream_;
  Timer& timer_;
  std::shared_ptr<Timer::Marks> marks_;
  Handle executable_ = nullptr;
};

// Only a copy to pinned memory returns before it is done.
class PinnedWatch final : public backend::Watch {
 public:
  PinnedWatch(const Stream& stream, Address from, std::int64_t bytes)
      : stream_(stream), from_(from), bytes_(bytes) {}
  ~PinnedWatch() override {
    if (!stream_.try_enter()) return;
    api().cuStreamSynchronize(stream_.handle());
    if (memory_) api().cuMemFreeHost(memory_);
    for (Handle event : arrived_) {
      if (event) api().cuEventDestroy(event);
    }
  }
  PinnedWatch(const PinnedWatch&) = delete;
  PinnedWatch& operator=(const PinnedWatch&) = delete;

  bool look(void* to) override {
    const Api& cu = api();
    Handle stream = stream_.enter();
    const std::size_t newer = looks_++ % 2, older = 1 - newer;
    if (!memory_) check(cu.cuMemHostAlloc(&memory_, 2 * bytes_, 0), "pin host memory");
    if (!arrived_[newer])
      check(cu.cuEventCreate(&arrived_[newer], CU_EVENT_DISABLE_TIMING), "create an event");
    char* copies = static_cast<char*>(memory_);
    check(cu.cuMemcpyDtoHAsync(copies + newer * bytes_, device_pointer(from_), bytes_, stream),
          "download");
    check(cu.cuEventRecord(arrived_[newer], stream), "record an event");
    if (!arrived_[older]) return false;
    check(cu.cuEventSynchronize(arrived_[older]), "finish queued work");
    std::memcpy(to, copies + older * bytes_, bytes_);
    return true;
  }

 private:
  const Stream& stream_;
  Address from_;
  std::int64_t bytes_;
  void* memory_ = nullptr;
  std::array<Handle, 2> arrived_{};
  std::size_t looks_ = 0;
};

}  // namespace

Stream::Stream(int device) : device_(device) {
  require_usable_drivers();
  check(cu_.cuDevicePrimaryCtxRetain(&context_, device), "open the device");
  try {
    enter();
    check(cu_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  } catch (...) {
    cu_.cuDevicePrimaryCtxRelease(device_);
    throw;
  }
}

Stream::~Stream() {
  if (!try_enter()) return;
  cu_.cuStreamSynchronize(stream_);
  for (const Staging& staging : staging_) {
    if (staging.memory) cu_.cuMemFreeHost(staging.memory);
    if (staging.drained) cu_.cuEventDestroy(staging.drained);
  }
  for (Handle event : {newer_mark_, older_mark_, ordering_mark_}) {
    if (event) cu_.cuEventDestroy(event);
  }
  for (Handle side : side_streams_) {
    if (side) cu_.cuStreamDestroy(side);
  }
  cu_.cuStreamDestroy(stream_);
  cu_.cuDevicePrimaryCtxRelease(device_);
}

Handle Stream::enter() const {
  require_usable_drivers();
  check(cu_.cuCtxSetCurrent(context_), "select the device");
  return stream_;
}

bool Stream::try_enter() const noexcept {
  return drivers_are_usable() && cu_.cuCtxSetCurrent(context_) == CUDA_SUCCESS;
}

void Stream::enter_outside_recording(std::string_view action) const {
  if (is_recording_) fail<DeviceError>("CUDA cannot ", action, " while it records a graph");
  enter();
}

void* Stream::allocate(std::int64_t bytes) {
  enter();
  Pointer pointer = 0;
  const int status = cu_.cuMemAlloc(&pointer, std::max<std::int64_t>(bytes, 1));
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(status, "allocate memory");
  return reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

void Stream::release(void* base) {
  if (!base || !try_enter()) return;
  if (is_recording_) {
    released_while_recording_.push_back(base);
    return;
  }
  // cuMemFree does not promise to wait. An error here stays, and the next call reports it.
  cu_.cuStreamSynchronize(stream_);
  cu_.cuMemFree(device_pointer({base}));
}

void Stream::mark(Handle& event) {
  if (!event) check(cu_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event");
  check(cu_.cuEventRecord(event, stream_), "record an event");
}

void Stream::advance_staging() {
  mark(staging_[current_staging_].drained);
  const std::size_t next = (current_staging_ + 1) % staging_.size();
  if (staging_[next].drained) check(cu_.cuEventSynchronize(staging_[next].drained), "upload");
  current_staging_ = next;
  staged_bytes_ = 0;
}

void Stream::upload(Address to, const void* from, std::int64_t bytes) {
  enter_outside_recording("upload");
  for (std::int64_t done = 0; done < bytes;) {
    if (staged_bytes_ == kStagingBytes) advance_staging();
    void*& memory = staging_[current_staging_].memory;
    if (!memory) check(cu_.cuMemHostAlloc(&memory, kStagingBytes, 0), "pin host memory");
    char* place = static_cast<char*>(memory) + staged_bytes_;
    const std::int64_t part = std::min(bytes - done, kStagingBytes - staged_bytes_);
    std::memcpy(place, static_cast<const char*>(from) + done, part);
    check(cu_.cuMemcpyHtoDAsync(device_pointer(to + done), place, part, stream_), "upload");
    staged_bytes_ += round_up(part, 256);
    done += part;
  }
}

void Stream::download(void* to, Address from, std::int64_t bytes) {
  enter_outside_recording("download");
  if (bytes > 0) check(cu_.cuMemcpyDtoHAsync(to, device_pointer(from), bytes, stream_), "download");
  synchronize();
}

void Stream::copy(Address to, Address from, std::int64_t bytes) {
  enter();
  if (bytes == 0 || to == from) return;
  check(cu_.cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), bytes, stream_), "copy");
}

void Stream::synchronize() {
  enter_outside_recording("wait");
  check(cu_.cuStreamSynchronize(stream_), "finish queued work");
  // All staging is free again, so a program that uploads little never pins a second buffer.
  current_staging_ = 0;
  staged_bytes_ = 0;
}

void Stream::throttle() {
  enter_outside_recording("wait");
  std::swap(newer_mark_, older_mark_);
  mark(newer_mark_);
  if (older_mark_) check(cu_.cuEventSynchronize(older_mark_), "finish queued work");
}

std::unique_ptr<backend::Watch> Stream::watch(Address from, std::int64_t bytes) {
  return std::make_unique<PinnedWatch>(*this, from, bytes);
}

void Stream::order(Handle leader, Handle follower) {
  if (!ordering_mark_)
    check(cu_.cuEventCreate(&ordering_mark_, CU_EVENT_DISABLE_TIMING), "create an event");
  check(cu_.cuEventRecord(ordering_mark_, leader), "record an event");
  check(cu_.cuStreamWaitEvent(follower, ordering_mark_, 0), "order two streams");
}

void Stream::branch(FunctionRef<void()> work) {
  if (!is_recording_) return work();
  enter();
  Handle& side = side_streams_[branches_++ % side_streams_.size()];
  if (!side) check(cu_.cuStreamCreate(&side, CU_STREAM_NON_BLOCKING), "create a stream");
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
  const int status = cu_.cuStreamEndCapture(stream_, &graph);
  is_recording_ = false;
  for (void* base : std::exchange(released_while_recording_, {})) release(base);
  return status;
}

std::unique_ptr<backend::Recording> Stream::record(FunctionRef<void()> work) {
  enter_outside_recording("start a recording");
  // Relaxed, so that `work` and other threads may still allocate and load code.
  check(cu_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "record a graph");
  is_recording_ = true;
  marks_ = nullptr;
  Handle graph = nullptr;
  try {
    work();
  } catch (...) {
    if (end_recording(graph) == CUDA_SUCCESS && graph) cu_.cuGraphDestroy(graph);
    throw;
  }
  check(end_recording(graph), "record a graph");
  const std::unique_ptr<void, int (*)(Handle)> owner(graph, cu_.cuGraphDestroy);
  return std::make_unique<Graph>(*this, graph, timer_, std::move(marks_));
}

void Stream::time(int row, FunctionRef<void()> work) {
  // Between events of the stream itself, an idle device would also time the host's launch.
  if (!is_recording_) return record([&] { time(row, work); })->replay();
  if (!marks_) marks_ = std::make_shared<Timer::Marks>();
  timer_.add_span(*marks_, row, work);
}

}  // namespace tindra::gpu::cuda
