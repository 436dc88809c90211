// One device's context and stream: its memory, transfers and graphs.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/gpu/streams/calls.h"
#include "backends/gpu/streams/timer.h"
#include "device/queue.h"

namespace tindra::gpu::streams {

class Stream final : public backend::Queue {
 public:
  // Joins the device's primary context, which other libraries in the process share.
  Stream(const Calls& calls, int device);
  ~Stream() override;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Makes the context current on this thread, and returns the stream. Every use starts here.
  Handle enter() const;
  // The same for a destructor: false if the driver must be left alone.
  [[nodiscard]] bool try_enter() const noexcept;
  [[nodiscard]] Handle handle() const { return stream_; }
  [[nodiscard]] const Calls& calls() const { return calls_; }

  void* allocate(std::int64_t bytes) override;
  void release(void* base) override;
  void upload(backend::Address to, const void* from, std::int64_t bytes) override;
  void download(void* to, backend::Address from, std::int64_t bytes) override;
  void copy(backend::Address to, backend::Address from, std::int64_t bytes) override;
  void synchronize() override;
  void throttle() override;
  std::unique_ptr<backend::Watch> watch(backend::Address from, std::int64_t bytes) override;
  std::unique_ptr<backend::Recording> record(FunctionRef<void()> work) override;
  std::unique_ptr<backend::Recording> record_loop(FunctionRef<void(std::uint64_t)> work);
  // Only a recording has branches, since there they cost nothing at each run.
  void branch(FunctionRef<void()> work) override;
  void rejoin() override;
  void time(int row, FunctionRef<void()> work) override;
  void collect_times() override { timer_.collect(); }

 private:
  // Pinned memory that uploads fill from the front. `drained` marks the end of their copies.
  struct Staging {
    void* memory = nullptr;
    Handle drained = nullptr;
  };
  static constexpr std::int64_t kStagingBytes = std::int64_t{4} << 20;

  void enter_outside_recording(std::string_view action) const;
  void mark(Handle& event);
  // Has what follows on `follower` wait for what is on `leader`.
  void order(Handle leader, Handle follower);
  void advance_staging();
  int end_recording(Handle& graph);

  const Calls& calls_;
  int device_;
  Handle context_ = nullptr;
  Handle stream_ = nullptr;

  std::array<Staging, 8> staging_{};
  std::size_t current_staging_ = 0;
  std::int64_t staged_bytes_ = 0;

  Handle newer_mark_ = nullptr;
  Handle older_mark_ = nullptr;

  std::array<Handle, 3> side_streams_{};
  std::size_t branches_ = 0;  // Since the last `rejoin`.
  Handle ordering_mark_ = nullptr;

  Timer timer_{*this, calls_};
  std::shared_ptr<Timer::Marks> marks_;  // Of the graph being recorded, if it is timed.

  bool is_recording_ = false;
  // Freeing waits for the stream, which would spoil a recording.
  std::vector<void*> released_while_recording_;
};

}  // namespace tindra::gpu::streams
