// MPICH's launcher ends a job with status 0, and no word, if a rank calls _exit(0). A witness is a
// small process that outlives its rank, names it, and has the launcher fail the job.
#pragma once

namespace tindra::distributed {

// Does nothing under a launcher with no PMI socket, such as Open MPI's, which needs no witness.
void appoint_witness(int rank, int size);

// Says that this rank leaves in good order, or reports its own failure.
void dismiss_witness();

}  // namespace tindra::distributed
