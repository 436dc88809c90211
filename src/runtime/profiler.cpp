#include "runtime/profiler.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "core/format.h"
#include "core/text.h"
#include "distributed/world.h"

namespace tindra::runtime {
namespace {

constexpr std::size_t kMostSpans = 200'000;
constexpr std::size_t kMostRows = 100'000;
constexpr std::size_t kPrintedRows = 25;

std::atomic<Profiler*> started = nullptr;

int open_for_writing(const std::string& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

}  // namespace

Profiler* Profiler::get() {
  [[maybe_unused]] static const bool is_asked_for = [] {
    const char* path = std::getenv("TINDRA_PROFILE");
    const distributed::World* world = distributed::process_world();
    if (!path || !*path || (world && world->rank() != 0)) return false;
    started = new Profiler(path);
    std::atexit(finish);
    return true;
  }();
  return started;
}

Profiler& Profiler::start() {
  if (!get()) started = new Profiler();
  return *started;
}

double Profiler::now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(time).count();
}

Profiler::Profiler(const std::string& path)
    : path_(path), file_(open_for_writing(path)), process_(getpid()) {
  if (file_ < 0) fail("TINDRA_PROFILE: cannot write to '", path, "': ", std::strerror(errno));
  // A spawned worker inherits the variable. The file belongs to the process that came first.
  if (flock(file_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  close(file_);
  file_ = -1;
  std::filesystem::path own = std::filesystem::absolute(path);
  path_ = own.replace_extension(cat('.', process_, own.extension().string())).string();
}

int Profiler::add_row(backend::Queue& queue, const std::string& device, std::string name,
                      std::string kernel) {
  const auto track = std::ranges::find(tracks_, &queue, &Track::queue) - tracks_.begin();
  if (track == std::ssize(tracks_)) tracks_.push_back({&queue, device});
  const int row = static_cast<int>(rows_.size());
  if (rows_.size() >= kMostRows) {
    int& spare = tracks_[track].spare_row;
    if (spare >= 0) return spare;
    spare = row;
    name = "the kernels of all later programs";
    kernel.clear();
  }
  rows_.push_back({static_cast<int>(track), std::move(name), std::move(kernel)});
  return row;
}

void Profiler::add_span(int row, double start, double duration) {
  ++calls_;
  ++rows_[row].calls;
  rows_[row].total += duration;
  if (spans_.size() == kMostSpans) return;
  // Perfetto drops a span that overlaps another, if only by rounding.
  constexpr double kApart = 0.002;
  double& end = tracks_[rows_[row].track].end;
  start = std::max(start - origin_, end + kApart);
  end = start + duration;
  spans_.push_back({row, start, duration});
}

std::vector<Profiler::Row> Profiler::rows() {
  for (const Track& track : tracks_) track.queue->collect_times();
  return rows_;
}

void Profiler::finish() noexcept {
  Profiler* profiler = started;
  // A forked child has only a copy of its parent's times.
  if (!profiler || profiler->process_ != getpid()) return;
  try {
    const auto held = profiler->lock();
    if (!std::exchange(profiler->is_finished_, true)) profiler->report();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tindra: TINDRA_PROFILE: %s\n", error.what());
  }
}

void Profiler::report() {
  std::string text;
  for (const Track& track : tracks_) {
    try {
      track.queue->collect_times();
    } catch (const DeviceError& error) {
      text += cat("tindra: the last times of ", track.device, " are lost: ", error.what(), '\n');
    }
  }
  if (file_ < 0 && calls_ == 0) return;
  if (file_ < 0) file_ = open_for_writing(path_);
  text += table();
  if (file_ < 0 || !write_trace()) {
    text += cat("tindra: cannot write the trace to '", path_, "': ", std::strerror(errno), '\n');
  } else if (calls_ > std::ssize(spans_)) {
    text += cat("tindra: the trace in ", path_, " is cut after ", spans_.size(),
                " calls; the table counts all\n");
  } else {
    text += cat("tindra: the trace is in ", path_, "; open it at ui.perfetto.dev\n");
  }
  std::fputs(text.c_str(), stderr);
}

bool Profiler::write_trace() const {
  // A pipe or a terminal cannot be truncated, and need not be.
  if (ftruncate(file_, 0) != 0 && errno != EINVAL) return false;
  std::FILE* file = fdopen(file_, "w");
  if (!file) return false;
  const auto put = [&](const auto&... parts) { std::fputs(cat(parts...).c_str(), file); };
  put(R"({"otherData":{"calls":)", calls_, R"(,"calls_left_out":)", calls_ - std::ssize(spans_),
      "},\n", R"("traceEvents":[)", '\n', R"({"ph":"M","name":"process_name","pid":)", process_,
      R"(,"args":{"name":"tindra"}})");
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    put(",\n", R"({"ph":"M","name":"thread_name","pid":)", process_, R"(,"tid":)", i + 1,
        R"(,"args":{"name":)", json_string(tracks_[i].device), "}}");
  }
  for (const Span& span : spans_) {
    const Row& row = rows_[span.row];
    // Whole nanoseconds, so that the locale's decimal mark cannot reach the file.
    put(",\n", R"({"ph":"X","pid":)", process_, R"(,"tid":)", row.track + 1, R"(,"ts":)",
        static_cast<std::int64_t>(span.start * 1e3), R"(e-3,"dur":)",
        static_cast<std::int64_t>(span.duration * 1e3), R"(e-3,"name":)", json_string(row.name));
    if (!row.kernel.empty()) put(R"(,"args":{"kernel":)", json_string(row.kernel), '}');
    put('}');
  }
  put("\n]}\n");
  const bool is_sound = std::ferror(file) == 0;
  return std::fclose(file) == 0 && is_sound;
}

std::string Profiler::table() const {
  std::string text;
  for (int track = 0; track < std::ssize(tracks_); ++track) {
    std::vector<const Row*> rows;
    Row rest{track};
    for (const Row& row : rows_) {
      if (row.track != track || row.calls == 0) continue;
      rows.push_back(&row);
      rest.calls += row.calls;
      rest.total += row.total;
    }
    if (rows.empty()) continue;
    const double total = rest.total;
    text += cat("tindra: ", formatted("{:.3f}", total / 1e3), " ms in ", rest.calls, " calls on ",
                tracks_[track].device, "\n   share    total ms     mean us     calls  kernel\n");
    const auto print = [&](const Row& row) {
      const auto calls = static_cast<double>(row.calls);
      text += cat(formatted("{:7.1f}%", total > 0 ? 100 * row.total / total : 0),
                  formatted("{:12.3f}", row.total / 1e3), formatted("{:12.1f}", row.total / calls),
                  formatted("{:10.0f}", calls), "  ", row.name, '\n');
    };
    std::ranges::stable_sort(rows, std::greater(), &Row::total);
    for (std::size_t i = 0; i < std::min(rows.size(), kPrintedRows); ++i) {
      print(*rows[i]);
      rest.calls -= rows[i]->calls;
      rest.total -= rows[i]->total;
    }
    if (rows.size() <= kPrintedRows) continue;
    rest.name = cat(rows.size() - kPrintedRows, " more");
    print(rest);
  }
  return text;
}

}  // namespace tindra::runtime
