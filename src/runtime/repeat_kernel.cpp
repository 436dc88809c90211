#include "runtime/repeat_kernel.h"

#include <algorithm>
#include <chrono>

#include "core/interrupts.h"
#include "ir/scan.h"

namespace tindra::runtime {
namespace {

using backend::Address;
using ir::RepeatLayout;

// A short loop is better replayed whole than waited for.
constexpr int64_t kMostUnwatched = 256;
// A loop that has a length may go on after it is done, and one that has none may not.
constexpr int64_t kBetweenWaits = 32, kBetweenFaultChecks = 16;
// Fewer would not repay a recording. Libraries also set themselves up in the first.
constexpr int64_t kUnrecordedIterations = 8;

compiler::Updates updates_of_body(const backend::Task& task) {
  const std::size_t carries = task.node->as<RepeatLayout>().carries;
  compiler::Updates updates;
  for (std::size_t i = 0; i < task.results.size(); ++i)
    updates.parameters.push_back(
        static_cast<int>(i < carries ? i : task.operands.size() + i - carries));
  return updates;
}

}  // namespace

RepeatKernel::RepeatKernel(const backend::Task& task, backend::Device& device,
                           backend::CompileContext* context, int numbered)
    : task_(task),
      device_(device),
      iterations_(task.node->as<RepeatLayout>().iterations),
      carries_(task.node->as<RepeatLayout>().carries),
      body_(*task.node->body, updates_of_body(task), device, context, numbered),
      whole_(device.prepare_whole_loop(*task.node)) {
  scratch_bytes = body_.arena_bytes();
  const bool unbounded = iterations_ == RepeatLayout::kUnbounded,
             is_host = device.queue().is_host();
  is_watched_ =
      task.node->as<RepeatLayout>().stops && (unbounded || is_host || iterations_ > kMostUnwatched);
  if (is_watched_) flags_.resize(task.node->results[0].size());
  // The count only has to tell few launches from many.
  launches = std::min<int64_t>(std::abs(iterations_), INT32_MAX) *
             std::min<int64_t>(body_.launches(), INT16_MAX);
  is_replayed_ = !is_host && (is_watched_ || launches > device.properties().most_recorded_launches);
  waits = unbounded || body_.waits() || is_replayed_;
}

void RepeatKernel::launch(backend::Buffers buffers, Address scratch) {
  std::vector<Address> external;
  external.reserve(task_.operands.size());
  for (const auto& operand : task_.operands) external.push_back(buffers[operand.buffer]);
  for (std::size_t i = 0; i < task_.results.size(); ++i)
    (i < carries_ ? external[i] : external.emplace_back()) = buffers[task_.results[i]];
  if (whole_ && !body_.is_observed()) {
    whole_->launch(external, scratch);
    return;
  }
  const std::vector<Address> bound = body_.bind(std::move(external), scratch);
  const auto iterate = [&] { body_.launch(bound, scratch); };
  const bool unbounded = iterations_ == RepeatLayout::kUnbounded;

  Replay* replay = nullptr;
  if (is_replayed_ && !body_.waits() &&
      body_.launches() <= device_.properties().most_recorded_launches) {
    std::string key;
    for (const Address& address : bound) append_bytes(key, address);
    replay = replays_.find(key);
    if (!replay) replay = &replays_.insert(std::move(key), {});
  }
  using Clock = std::chrono::steady_clock;
  Clock::time_point started;
  for (int64_t done = 0, count = 0; done != iterations_; done += count) {
    const bool is_looped = replay != nullptr && replay->loop != nullptr;
    if (!goes_on(bound[0], is_looped || (unbounded && (done + 1) % kBetweenFaultChecks == 0)))
      return;
    // A burst is long beside the wait, and short enough that an interrupt is soon heard.
    if (is_looped && count == burst_ && Clock::now() - started < std::chrono::milliseconds(25))
      burst_ = std::min(2 * burst_, is_watched_ ? 1 << 16 : 256);
    if (replay) started = Clock::now();
    const int64_t left = unbounded ? INT32_MAX : iterations_ - done;
    if (replay) {
      count = queue_burst(*replay, iterate, bound[0], left);
    } else {
      count = unbounded || device_.queue().is_host() ? 1 : std::min(left, kBetweenWaits);
      for (int64_t i = 0; i < count; ++i) iterate();
    }
  }
}

int64_t RepeatKernel::queue_burst(Replay& replay, FunctionRef<void()> iterate, Address flags,
                                  int64_t most) {
  check_for_interrupt();
  if (replay.iterations == kUnrecordedIterations) {
    ++replay.iterations;
    replay.loop = device_.record_loop(iterate, flags, std::ssize(flags_));
    if (!replay.loop) replay.iteration = device_.queue().record(iterate);
  }
  if (replay.loop) {
    const auto count = static_cast<std::int32_t>(std::min<int64_t>(burst_, most));
    replay.loop->replay(count);
    // With no condition to wait for, the host would queue the whole loop at once.
    if (!is_watched_) device_.queue().throttle();
    return count;
  }
  const bool may_overrun =
      iterations_ != RepeatLayout::kUnbounded && replay.iterations > kUnrecordedIterations;
  const int64_t count = may_overrun ? std::min(most, kBetweenWaits) : 1;
  for (int64_t i = 0; i < count; ++i) replay.iteration ? replay.iteration->replay() : iterate();
  replay.iterations += count;
  return count;
}

bool RepeatKernel::goes_on(Address flags, bool looks_for_fault) {
  if (!is_watched_) return true;
  device_.queue().download(flags_.data(), flags, std::ssize(flags_));
  if (std::ranges::count(flags_, 0) == std::ssize(flags_)) return false;
  if (!looks_for_fault) return true;
  // After a bad index, in the loop or before it, the condition may hold for ever.
  backend::Fault fault;
  device_.queue().download(&fault, device_.fault(), sizeof fault);
  return fault.raised == 0;
}

}  // namespace tindra::runtime
