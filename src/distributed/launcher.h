// What mpirun or srun has told this process through its environment, and telling it of a failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tindra::distributed {

struct Launcher {
  int size = 0;                        // 0 if it does not say.
  std::vector<std::string> libraries;  // Those that may belong to it, the likeliest first.
  // False under an srun with no --mpi option, where only an MPI that was built for Slurm can start.
  bool introduces_ranks = true;
  int rank = 0;
};

// Nothing if no launcher started this process.
std::optional<Launcher> find_launcher();

// Before a rank that has failed exits: a launcher that is stopping its ranks drops what they
// printed and it has not yet passed on.
void let_output_pass();

// Starts a process that fails the job if this rank vanishes. It does nothing under a launcher with
// no PMI socket, such as Open MPI's, which needs no witness.
void appoint_witness(int rank, int size);

// Says that this rank leaves in good order, or reports its own failure.
void dismiss_witness();

}  // namespace tindra::distributed
