#include "distributed/roll_call.h"

#include <cstdio>
#include <utility>

#include "core/format.h"

namespace tindra::distributed {

void RollCall::look(std::string_view place, Clock::time_point start) {
  constexpr std::chrono::seconds kTimeToAnswer{2};
  if (std::exchange(start_, start) != start) {
    due_ = kPatience;
    has_called_ = false;
  }
  settle();
  const Clock::duration waited = Clock::now() - start;
  if (has_called_ && waited >= due_) {
    report(place);
    due_ *= 4;
    has_called_ = false;
  } else if (!has_called_ && waited >= due_ - kTimeToAnswer) {
    for (int rank = 0; rank < mpi_.size(); ++rank) {
      if (rank != mpi_.rank() && !unanswered_.contains(rank))
        unanswered_[rank] = mpi_.start_ping(rank);
    }
    has_called_ = true;
    // This process may itself have been stopped for a while.
    due_ = std::max(due_, std::chrono::floor<std::chrono::seconds>(waited) + kTimeToAnswer);
  }
}

bool RollCall::settle() {
  mpi_.answer_pings();
  for (auto each = unanswered_.begin(); each != unanswered_.end();)
    each = mpi_.is_done(each->second) ? unanswered_.erase(each) : std::next(each);
  return unanswered_.empty();
}

void RollCall::report(std::string_view place) const {
  // The first of the waiting ranks speaks for them all.
  for (int rank = 0; rank < mpi_.rank(); ++rank) {
    if (!unanswered_.contains(rank)) return;
  }
  const std::string absent =
      join(unanswered_, ", ", [](const auto& ping) { return cat("rank ", ping.first); });
  const std::string cause =
      absent.empty() ? ", though every rank answers, so the work is long or a link has gone silent"
                     : cat(" for ", absent, ", which may be busy, stalled or cut off");
  std::fputs(cat("tindra: rank ", mpi_.rank(), " has waited ", due_.count(), " s at ", place, cause,
                 "; still waiting\n")
                 .c_str(),
             stderr);
}

}  // namespace tindra::distributed
