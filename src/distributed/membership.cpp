// Whether this process, and this thread, is one of several ranks.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "core/system.h"
#include "core/text.h"
#include "distributed/launcher.h"
#include "distributed/world.h"
#include "tindra/distributed.h"

namespace tindra::distributed {
namespace {

thread_local int local_scopes = 0;
bool is_forked = false;

bool is_asked_for() {
  const std::string kind = environment_variable("TINDRA_DISTRIBUTE");
  if (!kind.empty() && kind != "data")
    fail("TINDRA_DISTRIBUTE is '", kind, "', expected 'data' or nothing");
  return !kind.empty();
}

void silence_output() {
  std::fflush(stdout);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (nowhere < 0) return;
  dup2(nowhere, STDOUT_FILENO);
  close(nowhere);
}

void on_process_exit(int status, void* joined) {
  if (is_forked) return;
  try {
    static_cast<World*>(joined)->leave(status);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tindra: %s\n", error.what());
    _exit(1);
  }
}

// MPI's start returns only once every rank has come to it, and tells nothing until then.
std::unique_ptr<Mpi> start_and_watch(const Launcher& launcher) {
  const auto alarm = [&] {
    const bool is_pair = launcher.size == 2;
    notify_of_this_rank(cat("rank ", launcher.rank, " has waited ", kPatience.count(), " s for ",
                            is_pair ? cat("rank ", 1 - launcher.rank, " to start, which")
                                    : "the others to start. Any rank that does not say this too",
                            " is slow, has ended, or lacks TINDRA_DISTRIBUTE=data; still waiting"));
  };
  // A handler that only takes note, as Python's does, would leave Ctrl-C unanswered.
  struct Interruptible {
    Interruptible() {
      sigaction(SIGINT, nullptr, &before);
      if (before.sa_handler != SIG_IGN) std::signal(SIGINT, SIG_DFL);
    }
    ~Interruptible() { sigaction(SIGINT, &before, nullptr); }
    struct sigaction before {};
  } const interruptible;
  std::unique_ptr<Mpi> mpi;
  with_watchdog([&] { mpi = start_mpi(launcher.libraries); }, kPatience, alarm);
  return mpi;
}

std::unique_ptr<Mpi> start_mpi_of(const Launcher& launcher) {
  try {
    std::unique_ptr<Mpi> mpi = start_and_watch(launcher);
    if (launcher.size > 0 && mpi->size() != launcher.size) {
      fail<DeviceError>("the launcher started ", launcher.size, " processes, but ", mpi->name(),
                        " counts ", mpi->size(),
                        ". Give the path of the launcher's own library in TINDRA_MPI_LIBRARY, or "
                        "give srun the --mpi option that this one needs");
    }
    return mpi;
  } catch (const Error&) {
    static const int once = std::atexit(let_output_pass);
    std::ignore = once;
    throw;
  }
}

// Never freed, as it is needed until the process has exited.
World* join_ranks() {
  if (!is_asked_for()) return nullptr;
  const std::optional<Launcher> launcher = find_launcher();
  if (!launcher) {
    notify_once(
        "1 rank, since neither mpirun nor srun started this process. For more, install Open MPI "
        "or MPICH and start it with `mpirun -n N`");
    return nullptr;
  }
  if (!launcher->introduces_ranks) {
    if (launcher->size == 1) {
      notify_once("1 rank");
      return nullptr;
    }
    // Said beforehand, since Open MPI then aborts, and blames its own build.
    notify_once(
        "srun has no --mpi option. If MPI fails to start, add --mpi=pmix for Open MPI, or "
        "--mpi=pmi2 for MPICH");
  }
  auto* joined = new World(start_mpi_of(*launcher));
  // A child of a rank inherits the launcher's variables, but is no rank.
  unsetenv("TINDRA_DISTRIBUTE");
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  on_exit(on_process_exit, joined);
  if (joined->size() > 1) appoint_witness(joined->rank(), joined->size());
  notify_as_rank(joined->rank());
  notify_once(joined->description());
  if (joined->rank() != 0) silence_output();
  return joined;
}

}  // namespace

World* process_world() {
  static World* const joined = join_ranks();
  return is_forked ? nullptr : joined;
}

World* world() { return local_scopes > 0 ? nullptr : process_world(); }

int rank() { return world() ? world()->rank() : 0; }
int size() { return world() ? world()->size() : 1; }

void barrier() {
  if (world()) world()->meet("a barrier");
}

Local::Local() {
  process_world();
  ++local_scopes;
}

Local::~Local() { --local_scopes; }

}  // namespace tindra::distributed
