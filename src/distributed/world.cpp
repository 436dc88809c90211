#include "distributed/world.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdio>
#include <set>
#include <thread>

#include "core/checksum.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "distributed/launcher.h"

namespace tindra::distributed {
namespace {

constexpr std::string_view kTheEnd = "the end";
constexpr std::chrono::milliseconds kShortWait{250};
// MPI counts in `int`.
constexpr std::size_t kMostBytesAtOnce = 1 << 30;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string allowed_processors() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  return {reinterpret_cast<const char*>(&set), sizeof set};
}

}  // namespace

struct World::Arrival {
  std::array<char, 80> place;
  std::uint64_t detail;
  std::uint64_t number;  // The only member that may differ among ranks that are in step.

  [[nodiscard]] std::string_view where() const { return place.data(); }
};

World::World(std::unique_ptr<Mpi> mpi) : mpi_(std::move(mpi)) {
  const std::string host = host_name(), processors = host + allowed_processors();
  const std::vector<std::string> hosts = gather("the start", host);
  local_rank_ = static_cast<int>(std::count(hosts.begin(), hosts.begin() + rank(), host));
  machines_ = static_cast<int>(std::set(hosts.begin(), hosts.end()).size());
  share_processors(
      static_cast<int>(std::ranges::count(gather("the start", processors), processors)));
}

std::string World::description() const {
  return cat(size(), size() == 1 ? " rank" : " ranks",
             machines_ > 1 ? cat(" on ", machines_, " machines") : "", ", through ", mpi_->name());
}

void World::wait(std::string_view place, Mpi::Request request, bool may_sleep) {
  using namespace std::chrono_literals;
  const auto start = RollCall::Clock::now();
  auto next_look = start + kShortWait;
  try {
    while (!mpi_->is_done(request)) {
      const auto now = RollCall::Clock::now();
      // A short wait is never interrupted, so ranks that all get a Ctrl-C stay in step.
      if (now > next_look) {
        next_look = now + 100ms;
        roll_call_.look(place, start);
        if (!is_leaving_) check_for_interrupt();
      }
      // The rank that is waited for may need this very processor.
      if (now - start > (may_sleep ? 20ms : kPatience)) {
        std::this_thread::sleep_for(200us);
      } else {
        std::this_thread::yield();
      }
    }
  } catch (...) {
    is_spoilt_ = true;  // The operation cannot be called back, and its buffers are about to go.
    throw;
  }
}

std::vector<World::Arrival> World::arrive(std::string_view place, std::string_view detail,
                                          std::uint64_t number) {
  Arrival own{{}, checksum(detail), number};
  place.copy(own.place.data(), own.place.size() - 1);
  std::vector<Arrival> all(size());
  wait(place, mpi_->start_gather(&own, sizeof own, all.data()), true);
  return all;
}

std::vector<World::Arrival> World::meet_with(std::string_view place, std::string_view detail,
                                             std::uint64_t number, FunctionRef<void()> rescue) {
  if (is_spoilt_) {
    rescue();
    fail<DeviceError>(
        "the ranks cannot go on, because an error or an interrupt broke off a step that they "
        "shared");
  }
  std::vector<Arrival> all = arrive(place, detail, number);
  const auto other = std::ranges::find_if(all, [&](const Arrival& each) {
    return each.where() != all[0].where() || each.detail != all[0].detail;
  });
  if (other == all.end()) return all;
  rescue();
  arrive(place, detail, number);
  const auto state = [](const Arrival& each) {
    return each.where() == kTheEnd ? std::string("has ended") : cat("is at ", each.where());
  };
  if (other->where() == all[0].where()) {
    fail("the ranks are out of step: rank 0 and rank ", other - all.begin(), " are both at ", place,
         ", but their models, options, constants, shapes or types differ");
  }
  fail("the ranks are out of step: rank 0 ", state(all[0]), ", but rank ", other - all.begin(), " ",
       state(*other),
       ". All must make the same calls; work for one rank alone goes in distributed.local()");
}

void World::meet(std::string_view place, std::string_view detail) {
  const std::lock_guard lock(mutex_);
  meet_with(place, detail, 0);
}

std::vector<std::uint64_t> World::poll(std::string_view place, std::string_view detail,
                                       std::uint64_t vote) {
  const std::lock_guard lock(mutex_);
  std::vector<std::uint64_t> votes;
  for (const Arrival& each : meet_with(place, detail, vote)) votes.push_back(each.number);
  return votes;
}

void World::meet_or_rescue(std::string_view place, FunctionRef<void()> rescue) {
  const std::lock_guard lock(mutex_);
  meet_with(place, "", 0, rescue);
}

std::vector<std::string> World::gather(std::string_view place, std::string_view own) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all;
  for (const Arrival& each : meet_with(place, "gather", own.size())) {
    const int root = static_cast<int>(all.size());
    std::string& bytes =
        root == rank() ? all.emplace_back(own) : all.emplace_back(each.number, '\0');
    send_from(place, root, bytes.data(), bytes.size());
  }
  return all;
}

void World::broadcast(std::string_view place, void* data, std::int64_t bytes, int root) {
  const std::lock_guard lock(mutex_);
  meet(place, cat("broadcast ", bytes, " from ", root));
  send_from(place, root, static_cast<char*>(data), bytes);
}

void World::send_from(std::string_view place, int root, char* data, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += kMostBytesAtOnce) {
    const int count = static_cast<int>(std::min(bytes - done, kMostBytesAtOnce));
    wait(place, mpi_->start_broadcast(data + done, count, root), false);
  }
}

void World::start_sum(void* data, int count, DType dtype) {
  const std::lock_guard lock(mutex_);
  sums_[data] = mpi_->start_sum(data, count, dtype);
}

void World::await_sum(void* data) {
  const std::lock_guard lock(mutex_);
  wait("a sum", sums_.at(data), false);
  sums_.erase(data);
}

void World::advance_sums() {
  const std::lock_guard lock(mutex_);
  for (auto& [data, request] : sums_) {
    if (!mpi_->is_done(request)) return;
  }
}

void World::look_from_device(RollCall::Clock::time_point start) {
  if (!has_sums_on_device_ || RollCall::Clock::now() - start < kShortWait) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && !is_spoilt_ && !is_leaving_) roll_call_.look("a sum on its card", start);
}

void World::spoil() {
  const std::lock_guard lock(mutex_);
  is_spoilt_ = true;
}

void World::leave(int status) {
  is_leaving_ = true;
  if (mpi_->has_ended()) return dismiss_witness();
  std::fflush(nullptr);
  // Another thread may be waiting for the ranks, and would never let go.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (size() > 1 && (status != 0 || is_spoilt_ || !lock)) {
    std::fprintf(stderr, "tindra: rank %d failed, so all %d ranks stop\n", rank(), size());
    dismiss_witness();
    let_output_pass();
    return mpi_->abort(status != 0 ? status : 1);
  }
  // A rank that still has work for the others learns of this, and fails.
  const auto has_ended = [](const Arrival& each) { return each.where() == kTheEnd; };
  while (!std::ranges::all_of(arrive(kTheEnd, "", 0), has_ended)) {
  }
  // MPI may not end with a message on its way.
  const auto is_settled = [](const Arrival& each) { return each.number != 0; };
  while (!std::ranges::all_of(arrive(kTheEnd, "", roll_call_.settle()), is_settled)) {
  }
  dismiss_witness();
  // MPICH on UCX's TCP never ends if a rank that is still polling answers another's goodbye before
  // it has sent its own: https://github.com/pmodels/mpich/pull/6596
  if (machines_ > 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  mpi_->end();
}

}  // namespace tindra::distributed
