// Times launches with events. If the driver allows, they are inside graphs, where the host cannot
// come between an event and its kernel.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "backends/gpu/streams/calls.h"

namespace tindra::gpu::streams {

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

  Timer(const Stream& stream, const Calls& calls) : stream_(stream), calls_(calls) {}

  // Adds a span around `work`. `in_graph` is whether the stream is recording one.
  void add_span(Marks& marks, int row, bool in_graph, FunctionRef<void()> work) const;
  // Around each launch of that graph. It overwrites its events, so the last launch is waited for.
  void time_launch(const std::shared_ptr<Marks>& marks, FunctionRef<void()> launch);
  // Waits for all launches, and gives their times to the profiler.
  void collect();

 private:
  struct Unread {
    std::shared_ptr<Marks> marks;
    Event done;
  };

  [[nodiscard]] Event record(bool in_graph) const;
  [[nodiscard]] double microseconds(const Event& from, const Event& to) const;
  void read_oldest();

  const Stream& stream_;
  const Calls& calls_;
  std::deque<Unread> unread_;
  // The latest event whose time on the host's clock is known. Drivers give intervals as floats,
  // which would be too coarse from a fixed origin.
  Event anchor_;
  double anchor_time_ = 0;
};

}  // namespace tindra::gpu::streams
