// Running a benchmark in fresh processes.
#include "bench/meter.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "bench/report.h"
#include "core/system.h"
#include "core/text.h"
#include "environment.h"
#include "io/file.h"

namespace tindra::cli::bench {
namespace {

// What the command prints on stdout. If it fails, that is its error as JSON.
std::string output_of(const std::vector<std::string>& command, const std::string& source) {
  const io::Descriptor output = io::memory_file("report");
  const pid_t child =
      output ? spawn_process(command[0].c_str(), command, {{output.number(), STDOUT_FILENO}}) : 0;
  if (child == 0) fail<Error>("cannot start ", source, ": ", std::strerror(errno));
  if (const int signal = await_process(child))
    fail<Error>(source, " ended by a signal: ", strsignal(signal));
  std::string text(lseek(output.number(), 0, SEEK_END), '\0');
  lseek(output.number(), 0, SEEK_SET);
  output.read(text.data(), text.size());
  return text;
}

}  // namespace

Report measure_in_processes(std::vector<std::string> words, std::int64_t count) {
  words.insert(words.begin(), own_executable());
  Report all;
  for (std::int64_t i = 1; i <= count; ++i) {
    const std::string source = cat("process ", i, " of ", count);
    const Report report = parse_report(output_of(words, source), source);
    // The last one's environment stays, as a first may load a compiler that the others do not.
    all = {report.workload, report.settings, report.environment, std::move(all.runs)};
    all.runs.push_back(report.runs[0]);
  }
  return all;
}

}  // namespace tindra::cli::bench
