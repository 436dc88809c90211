// Times launches by the events of a queue that profiles its commands.
#pragma once

#include <deque>
#include <optional>

#include "backends/gpu/opencl/api.h"
#include "core/function_ref.h"

namespace tindra::gpu::opencl {

class Timer {
 public:
  // The span takes the sum of its commands' times, without the gaps between them.
  void time(int row, FunctionRef<void()> work);
  // Calls `enqueue` with the place for its command's event, which is null outside a span.
  void command(FunctionRef<void(Handle*)> enqueue) { row_ < 0 ? enqueue(nullptr) : timed(enqueue); }
  // Waits for all commands, and gives their times to the profiler.
  void collect();

 private:
  // A command, or with no event the end of a span.
  struct Unread {
    int row;
    Owned event;
  };

  void timed(FunctionRef<void(Handle*)> enqueue);
  void read_oldest();

  int row_ = -1;
  std::deque<Unread> unread_;
  // When the first command was queued, on each clock.
  std::optional<double> host_origin_;
  std::optional<Bits> device_origin_;
  // Of the span that is being read.
  std::optional<double> start_;
  double duration_ = 0;
};

}  // namespace tindra::gpu::opencl
