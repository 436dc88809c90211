#include "bench/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>

namespace tindra::cli::bench {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// Empty if it cannot be read.
std::string start_of_file(const char* path) {
  std::string text(4096, '\0');
  std::FILE* file = std::fopen(path, "r");
  if (!file) return "";
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

// Fields are numbered as in proc(5). The second is a name, which may hold spaces.
std::int64_t stat_field(const std::string& stat, int number) {
  std::size_t at = stat.rfind(')');
  for (int field = 2; field < number && at != stat.npos; ++field) at = stat.find(' ', at + 1);
  return at == stat.npos ? 0 : std::strtoll(&stat[at], nullptr, 10);
}

}  // namespace

double process_age() {
  constexpr int kFaultsOfChildren = 11, kStartTime = 22;
  const std::string stat = start_of_file("/proc/self/stat");
  const double busy = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  const std::int64_t start = stat_field(stat, kStartTime);
  // A shell may run its last command in its own process, whose age includes the earlier commands.
  if (start == 0 || stat_field(stat, kFaultsOfChildren) > 0) return busy;
  const auto latest = static_cast<double>(start + 1) / static_cast<double>(sysconf(_SC_CLK_TCK));
  return std::max(busy, seconds_on(CLOCK_BOOTTIME) - latest);
}

std::int64_t peak_resident_bytes() {
  constexpr std::string_view kLabel = "VmHWM:";
  const std::string status = start_of_file("/proc/self/status");
  if (const std::size_t at = status.find(kLabel); at != status.npos)
    return 1024 * std::strtoll(&status[at + kLabel.size()], nullptr, 10);
  // The second choice, as it also counts the parent's memory from before `exec`.
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024 * usage.ru_maxrss;
}

}  // namespace tindra::cli::bench
