// The ranks of a distributed run, and what they tell each other through the host.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

#include "core/function_ref.h"
#include "distributed/mpi.h"
#include "distributed/roll_call.h"

namespace tindra::distributed {

class World {
 public:
  explicit World(std::unique_ptr<Mpi> mpi);

  [[nodiscard]] int rank() const { return mpi_->rank(); }
  [[nodiscard]] int size() const { return mpi_->size(); }
  // Its number among the ranks on this machine.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  // Such as "4 ranks on 2 machines, through MPICH".
  [[nodiscard]] std::string description() const;

  // Waits for the others. Unless all name the same `place` and `detail`, it throws on every rank.
  // All else that they do together starts with this, so a mistake never hangs or mixes up data.
  void meet(std::string_view place, std::string_view detail = "");
  // The same, and it returns every rank's `vote`.
  std::vector<std::uint64_t> poll(std::string_view place, std::string_view detail,
                                  std::uint64_t vote);
  // The same as `meet`. If it is to throw, it first calls `rescue`, and the other ranks wait for
  // that.
  void meet_or_rescue(std::string_view place, FunctionRef<void()> rescue);
  // Every rank's bytes, of any lengths.
  std::vector<std::string> gather(std::string_view place, std::string_view own);
  // Overwrites `data`, which has one length on every rank, with that of `root`.
  void broadcast(std::string_view place, void* data, std::int64_t bytes, int root);

  // Starts to add the ranks' `data`, in place. The caller has met the others.
  void start_sum(void* data, int count, DType dtype);
  void await_sum(void* data);
  // MPI moves data only while it is being called.
  void advance_sums();

  // Says that a device adds the ranks' arrays itself, so a wait for it may be one for a rank.
  void note_sums_on_device() { has_sums_on_device_ = true; }
  // To be called all through a wait for a device, which began at `start`.
  void look_from_device(RollCall::Clock::time_point start);

  // Says that this rank broke off work that the others went on with. Nothing can follow.
  void spoil();
  // Called as the process exits. A failure stops every rank.
  void leave(int status);
  // Whether that has begun. Until it has here, no rank can have ended in good order.
  [[nodiscard]] bool is_leaving() const { return is_leaving_; }

 private:
  struct Arrival;

  std::vector<Arrival> arrive(std::string_view place, std::string_view detail,
                              std::uint64_t number);
  std::vector<Arrival> meet_with(
      std::string_view place, std::string_view detail, std::uint64_t number,
      FunctionRef<void()> rescue = [] {});
  void send_from(std::string_view place, int root, char* data, std::size_t bytes);
  void wait(std::string_view place, Mpi::Request request, bool may_sleep);

  std::unique_ptr<Mpi> mpi_;
  RollCall roll_call_{*mpi_};
  std::recursive_mutex mutex_;
  std::map<void*, Mpi::Request> sums_;
  int local_rank_ = 0, machines_ = 1;
  bool is_spoilt_ = false;
  std::atomic<bool> is_leaving_ = false, has_sums_on_device_ = false;
};

// The ranks that this process is one of, or null. The first call joins them.
World* process_world();
// The same, but null inside a `Local`.
World* world();

}  // namespace tindra::distributed
