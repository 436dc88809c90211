// Naming the ranks that a long wait is for, which a collective operation does not tell.
//
// A rank answers pings only while it waits too. So one that does not answer is busy, asleep,
// stopped or cut off.
#pragma once

#include <chrono>
#include <map>
#include <string_view>

#include "distributed/mpi.h"

namespace tindra::distributed {

// How long a rank waits before it says for whom.
inline constexpr std::chrono::seconds kPatience{10};

class RollCall {
 public:
  using Clock = std::chrono::steady_clock;

  explicit RollCall(Mpi& mpi) : mpi_(mpi) {}

  // To be called several times a second during the wait at `place` that began at `start`. It speaks
  // on stderr after `kPatience`, and again whenever the wait has grown fourfold.
  void look(std::string_view place, Clock::time_point start);

  // Answers the others, and returns whether they have all answered this rank.
  bool settle();

 private:
  void report(std::string_view place) const;

  Mpi& mpi_;
  std::map<int, Mpi::Request> unanswered_;  // By rank.
  Clock::time_point start_;
  std::chrono::seconds due_ = kPatience;
  bool has_called_ = false;
};

}  // namespace tindra::distributed
