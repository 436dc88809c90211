#include "core/system.h"

#include <glob.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <future>
#include <thread>

#include "core/text.h"

namespace tindra {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int allowed_processor_count() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
  return static_cast<int>(std::thread::hardware_concurrency());
}

std::vector<std::string> matching_paths(const std::string& folder, const std::string& pattern) {
  std::string escaped;
  for (const char c : folder) escaped += c == '/' ? cat(c) : cat('\\', c);
  glob_t found{};
  glob(cat(escaped, '/', pattern).c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

pid_t spawn_process(const char* path, std::vector<std::string> words,
                    const std::vector<std::pair<int, int>>& descriptors,
                    std::vector<std::string> variables) {
  std::vector<char*> arguments, environment;
  for (std::string& word : words) arguments.push_back(word.data());
  for (char** each = environ; *each; ++each) environment.push_back(*each);
  for (std::string& variable : variables) environment.push_back(variable.data());
  for (auto* list : {&arguments, &environment}) list->push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [from, to] : descriptors) posix_spawn_file_actions_adddup2(&actions, from, to);
  pid_t child = 0;
  errno = posix_spawn(&child, path, &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  return child;
}

int await_process(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void with_watchdog(FunctionRef<void()> work, std::chrono::seconds patience,
                   FunctionRef<void()> alarm) {
  std::promise<void> ended;
  const std::jthread watcher([&, end = ended.get_future()] {
    if (end.wait_for(patience) != std::future_status::ready) alarm();
  });
  const std::promise<void> until_it_returns = std::move(ended);
  work();
}

}  // namespace tindra
