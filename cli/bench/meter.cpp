#include "bench/meter.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>

#include "core/thread_pool.h"
#include "environment.h"
#include "runtime/compiling.h"
#include "runtime/profiler.h"
#include "tindra/distributed.h"

namespace tindra::cli::bench {
namespace {

using runtime::Profiler;

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// Empty if it cannot be read.
std::string contents_of(const char* path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

// Fields are numbered as in proc(5). The second is a name, which may hold spaces.
std::int64_t stat_field(const std::string& stat, int number) {
  std::size_t at = stat.rfind(')');
  for (int field = 2; field < number && at != stat.npos; ++field) at = stat.find(' ', at + 1);
  return at == stat.npos ? 0 : std::strtoll(&stat[at], nullptr, 10);
}

// The seconds since this process was started. Time spent waiting may be up to a tick of 10 ms
// short.
double process_age() {
  constexpr int kFaultsOfChildren = 11, kStartTime = 22;
  const std::string stat = contents_of("/proc/self/stat");
  const double busy = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  const std::int64_t start = stat_field(stat, kStartTime);
  // A shell may run its last command in its own process, whose age includes the earlier commands.
  if (start == 0 || stat_field(stat, kFaultsOfChildren) > 0) return busy;
  const auto latest = static_cast<double>(start + 1) / static_cast<double>(sysconf(_SC_CLK_TCK));
  return std::max(busy, seconds_on(CLOCK_BOOTTIME) - latest);
}

std::int64_t peak_resident_bytes() {
  constexpr std::string_view kLabel = "VmHWM:";
  const std::string status = contents_of("/proc/self/status");
  if (const std::size_t at = status.find(kLabel); at != status.npos)
    return 1024 * std::strtoll(&status[at + kLabel.size()], nullptr, 10);
  // The second choice, as it also counts the parent's memory from before `exec`.
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024 * usage.ru_maxrss;
}

std::vector<Profiler::Row> profile_so_far() {
  Profiler& profiler = Profiler::start();
  const auto held = profiler.lock();
  return profiler.rows();
}

// A row's number, such as "4.12", shifts whenever an earlier kernel comes or goes.
std::string without_number(const std::string& name) {
  return name.substr(name.find_first_not_of("0123456789. "));
}

std::vector<KernelTime> time_kernels(FunctionRef<std::int64_t()> work, std::int64_t least_calls) {
  // Under TINDRA_PROFILE there are earlier times.
  std::vector<Profiler::Row> earlier = profile_so_far();
  const auto steps = static_cast<double>(std::max<std::int64_t>(work(), 1));
  const std::vector<Profiler::Row> rows = profile_so_far();
  earlier.resize(rows.size());

  std::vector<KernelTime> kernels;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::int64_t calls = rows[i].calls - earlier[i].calls;
    if (calls < least_calls) continue;
    const std::string name = without_number(rows[i].name);
    auto kernel = std::ranges::find(kernels, name, &KernelTime::name);
    if (kernel == kernels.end()) kernel = kernels.insert(kernel, {name});
    kernel->calls += static_cast<double>(calls) / steps;
    kernel->seconds += 1e-6 * (rows[i].total - earlier[i].total) / steps;
  }
  std::ranges::stable_sort(kernels, std::greater(), &KernelTime::seconds);
  return kernels;
}

}  // namespace

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Meter::Meter(const std::optional<std::string>& device_name)
    : run_{.start_up = {process_age()}},
      mark_(now()),
      device_(device_name ? Device(*device_name) : current_device()),
      scope_(device_) {
  end_phase(kDriver);
}

double Meter::end_phase(Phase phase, std::optional<double> compile_seconds) {
  device_.synchronize();
  const double end = now(), compiled = runtime::Compiling::seconds();
  const double compiling = compile_seconds.value_or(compiled - compile_mark_);
  run_.start_up[kCompile] += compiling;
  run_.start_up[phase] += end - mark_ - compiling;
  mark_ = end;
  compile_mark_ = compiled;
  return run_.start_up[phase];
}

void Meter::add_stretch(std::int64_t steps, double seconds) {
  run_.steps += steps;
  run_.seconds += seconds;
  run_.step_seconds.push_back(seconds / static_cast<double>(steps));
}

Report Meter::finish(const std::string& workload, const Json& settings, const Json& results,
                     FunctionRef<std::int64_t()> work, std::int64_t least_calls) {
  const DeviceStatistics statistics = device_.statistics();
  run_.kernel_cache = statistics.kernels_compiled > 0 ? "cold" : "warm";
  if (device_.name() == "cpu") run_.kernel_cache = "unused";
  run_.peak_device_bytes = statistics.peak_bytes_reserved;
  run_.peak_host_bytes = peak_resident_bytes();
  run_.results = results;
  run_.kernels = time_kernels(work, least_calls);
  return {workload,
          distributed::size() > 1 ? settings.with("ranks", distributed::size()) : settings,
          Json::object({{"host", describe_host().with("threads", thread_count())},
                        {"device", describe_device(device_)},
                        {"variables", describe_variables()}}),
          {run_}};
}

}  // namespace tindra::cli::bench
