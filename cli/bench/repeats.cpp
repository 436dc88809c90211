#include "bench/repeats.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "bench/report_json.h"
#include "core/text.h"
#include "wheels.h"

namespace tindra::cli::bench {
namespace {

std::string read_to_end(int file) {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(file, block.data(), block.size())) != 0;) {
    if (size > 0) text.append(block.data(), size);
    if (size < 0 && errno != EINTR) break;
  }
  return text;
}

// What the command prints on stdout. If it fails, that is its error as JSON.
std::string output_of(const std::vector<char*>& command, const std::string& source) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    fail<Error>("cannot start ", source, ": ", std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0], &actions, nullptr, command.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output = read_to_end(ends[0]);
  close(ends[0]);
  if (error != 0) fail<Error>("cannot start ", source, ": ", std::strerror(error));
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) fail<Error>(source, " ended by a signal: ", strsignal(WTERMSIG(status)));
  return output;
}

}  // namespace

Report measure_in_processes(std::vector<std::string> words, std::int64_t count) {
  std::string executable = own_executable();
  std::vector<char*> command{executable.data()};
  for (std::string& word : words) command.push_back(word.data());
  command.push_back(nullptr);

  Report all;
  for (std::int64_t i = 1; i <= count; ++i) {
    const std::string source = cat("process ", i, " of ", count);
    const Report report = parse_report(output_of(command, source), source);
    // The last one's environment stays, as a first may load a compiler that the others do not.
    all = {report.workload, report.settings, report.environment, std::move(all.runs)};
    all.runs.push_back(report.runs[0]);
  }
  return all;
}

}  // namespace tindra::cli::bench
