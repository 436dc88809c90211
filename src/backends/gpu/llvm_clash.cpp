#include "backends/gpu/llvm_clash.h"

#include <fcntl.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string>

namespace tindra::gpu {

bool is_loaded(std::string_view part) {
  const auto matches = [](dl_phdr_info* object, std::size_t, void* wanted) -> int {
    const std::string_view path = object->dlpi_name;
    return path.find(*static_cast<std::string_view*>(wanted), path.rfind('/') + 1) != path.npos;
  };
  return dl_iterate_phdr(matches, &part) != 0;
}

bool aborts_in_llvm(FunctionRef<void()> load) {
  // A driver may hang in a forked child, which says nothing of LLVM.
  constexpr unsigned kMostSeconds = 5;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    for (const int number : {SIGABRT, SIGALRM, SIGSEGV}) std::signal(number, SIG_DFL);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(kMostSeconds);
    dup2(ends[1], STDERR_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    try {
      load();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  close(ends[1]);
  std::string said;
  std::array<char, 1024> piece{};
  for (ssize_t size = 0; (size = read(ends[0], piece.data(), piece.size())) != 0;) {
    if (size < 0 && errno != EINTR) break;
    if (size > 0) said.append(piece.data(), size);
  }
  close(ends[0]);
  while (child > 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  return said.find("registered more than once") != std::string::npos;
}

}  // namespace tindra::gpu
