// Times launches with events inside graphs, where the host cannot come between an event and its
// kernel.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "backends/gpu/cuda/api.h"

namespace tindra::gpu::cuda {

class Stream;

class Timer {
 public:
  using Event = std::shared_ptr<void>;

  // The events of one graph. Span i lies between events i and i + 1.
  struct Marks {
    std::vector<Event> events;
    std::vector<int> rows;
    bool is_unread = false;
  };

  explicit Timer(const Stream& stream) : stream_(stream) {}

  // While the stream records a graph, adds a span around `work`.
  void add_span(Marks& marks, int row, FunctionRef<void()> work) const;
  // Around each launch of that graph. It overwrites its events, so the last launch is waited for.
  void time_launch(const std::shared_ptr<Marks>& marks, FunctionRef<void()> launch);
  // Waits for all launches, and gives their times to the profiler.
  void collect();

 private:
  struct Unread {
    std::shared_ptr<Marks> marks;
    Event done;
  };

  [[nodiscard]] Event record(unsigned flags) const;
  void read_oldest();

  const Stream& stream_;
  std::deque<Unread> unread_;
  // The latest event whose time on the host's clock is known. CUDA gives intervals as floats, which
  // would be too coarse from a fixed origin.
  Event anchor_;
  double anchor_time_ = 0;
};

}  // namespace tindra::gpu::cuda
