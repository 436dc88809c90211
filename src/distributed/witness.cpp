// MPICH's launcher ends a job with status 0, and no word, if a rank calls _exit(0). A witness is a
// small process that outlives its rank, names it, and has the launcher fail the job.
#include "distributed/launcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "core/system.h"
#include "core/text.h"

namespace tindra::distributed {
namespace {

// Descriptor 3 ends when the rank does, and 4 is its PMI socket, which the launcher must not see
// close before the abort. It runs in the background, so that it is no child for the rank to wait
// for.
constexpr const char* kScript =
    R"((read word <&3 || { echo "$0" >&2; sleep 1; echo "cmd=abort exitcode=1" >&4; sleep 1; }) &)";

int lifeline = -1;

}  // namespace

void appoint_witness(int rank, int size) {
  const char* pmi = std::getenv("PMI_FD");
  std::array<int, 2> ends{};
  if (!pmi || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  // Above both of the numbers that the script uses, so that neither copy overwrites the other.
  const int watched = fcntl(ends[0], F_DUPFD_CLOEXEC, 5);
  const int launcher = fcntl(static_cast<int>(std::strtol(pmi, nullptr, 10)), F_DUPFD_CLOEXEC, 5);
  const std::string message = cat(
      "tindra: rank ", rank, " ended abruptly, by a signal or _exit, so all ", size, " ranks stop");
  const pid_t shell =
      spawn_process("/bin/sh", {"sh", "-c", kScript, message}, {{watched, 3}, {launcher, 4}});
  if (shell != 0) await_process(shell);
  for (const int descriptor : {ends[0], watched, launcher}) close(descriptor);
  lifeline = ends[1];
  pthread_atfork(nullptr, nullptr, [] { close(std::exchange(lifeline, -1)); });
}

void dismiss_witness() {
  if (lifeline >= 0) send(lifeline, "\n", 1, MSG_NOSIGNAL);
}

}  // namespace tindra::distributed
