// The device time of every launch. With TINDRA_PROFILE, a trace and a table when the process exits.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "device/queue.h"

namespace tindra::runtime {

class Profiler {
 public:
  struct Row {
    int track;
    std::string name, kernel;
    std::int64_t calls = 0;
    double total = 0;  // Microseconds.
  };

  // The process's own, or null if none was started and TINDRA_PROFILE is unset. Throws if it cannot
  // write there.
  static Profiler* get();
  // Times all launches from now on. Only TINDRA_PROFILE makes it report. Not while others launch.
  static Profiler& start();
  // Collects the last times and reports, at the first call. GPU drivers must still be usable.
  static void finish() noexcept;
  // The host's clock in microseconds, on which all spans lie.
  static double now();

  // Other members, and the queues' timing, need this lock, as the process may exit at any time.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  // A new row, for one launch of one program. The queue must last until the process exits.
  int add_row(backend::Queue& queue, const std::string& device, std::string name,
              std::string kernel);
  void add_span(int row, double start, double duration);
  // Waits for the times of all queued work. Rows keep their positions.
  std::vector<Row> rows();

 private:
  struct Track {
    backend::Queue* queue;
    std::string device;
    int spare_row = -1;  // Takes the launches for which there is no more room.
    double end = 0;
  };
  struct Span {
    int row;
    double start, duration;
  };

  Profiler() = default;
  explicit Profiler(const std::string& path);
  void report();
  [[nodiscard]] bool write_trace() const;
  [[nodiscard]] std::string table() const;

  std::recursive_mutex mutex_;
  std::string path_;
  int file_ = -1;
  int process_ = 0;  // The one that reports.
  bool is_finished_ = false;
  double origin_ = now();
  std::vector<Track> tracks_;
  std::vector<Row> rows_;
  std::vector<Span> spans_;
  std::int64_t calls_ = 0;
};

}  // namespace tindra::runtime
