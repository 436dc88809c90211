#include "runtime/context.h"

#include <algorithm>

#include <vector>

#include "core/interrupts.h"
#include "core/text.h"
#include "distributed/world.h"
#include "ir/builder.h"
#include "runtime/profiler.h"

namespace tindra::runtime {
namespace {

void transfer(int64_t bytes, FunctionRef<void()> copy) {
  constexpr int64_t kQuicklyCopied = 4 << 20;
  bytes > kQuicklyCopied ? without_host_lock(copy) : copy();
}

}  // namespace

Storage::Storage(Context& context, int64_t bytes)
    : context_(context), block_(context.allocate(bytes)), bytes_(bytes) {}

Storage::~Storage() { context_.allocator().release(block_); }

void Verdict::check() const {
  if (error.empty()) return;
  is_reported = true;
  throw IndexError(error);
}

void Storage::check_verdict() const {
  if (verdict) verdict->check();
}

void Storage::await_verdict() const {
  if (verdict && !verdict->known) context_.synchronize();
  check_verdict();
}

void Storage::read(void* destination) const {
  check_verdict();
  context_.download(destination, address(), bytes_);
  check_verdict();
}

void Storage::copy_from(const Storage& source) {
  source.check_verdict();
  is_replicated = false;
  if (bytes_ == 0) return;
  if (&source.context_ == &context_) {
    context_.queue().copy(address(), source.address(), bytes_);
    verdict = source.verdict;
    return;
  }
  verdict = nullptr;
  if (source.context_.queue().is_host()) {
    source.await_verdict();
    transfer(bytes_,
             [&] { context_.queue().upload(address(), source.address().pointer(), bytes_); });
  } else if (context_.queue().is_host()) {
    source.read(address().pointer());
  } else {
    std::vector<char> staging(bytes_);
    source.read(staging.data());
    context_.queue().upload(address(), staging.data(), bytes_);
  }
}

Context::Context(std::unique_ptr<backend::Device> device)
    : device_(std::move(device)), allocator_(*device_, statistics) {
  // A bad setting is an error on every device, before any work is done.
  backend::allows_tf32();
  Profiler::get();
}

Allocator::Block Context::allocate(int64_t bytes) {
  try {
    return allocator_.allocate(bytes);
  } catch (const MemoryError&) {
    if (std::ranges::count(arena_, nullptr) == std::ssize(arena_)) throw;
    std::ranges::fill(arena_, nullptr);
    return allocator_.allocate(bytes);
  }
}

std::shared_ptr<Storage> Context::arena(int64_t bytes, std::size_t piece) {
  arena_.resize(std::max(arena_.size(), piece + 1));
  std::shared_ptr<Storage>& own = arena_[piece];
  if (own.use_count() != 1 || own->bytes() < bytes) {
    own.reset();
    own = std::make_shared<Storage>(*this, bytes);
  }
  return own;
}

// The failures of a thread's checks that other work came upon.
struct Context::Inbox {
  ~Inbox() {
    for (const auto& [context, failure] : failures) {
      if (!failure->is_reported)
        notify_of_this_rank(cat("a thread ended without meeting its error: ", failure->error));
    }
  }

  void throw_first(const Context* wanted, bool only_guarding) {
    std::erase_if(failures, [](const auto& each) { return each.second->is_reported; });
    for (const auto& [context, failure] : failures) {
      if (context == wanted && (failure->guards_variables || !only_guarding)) failure->check();
    }
  }

  std::vector<std::pair<const Context*, std::shared_ptr<Verdict>>> failures;
};

const std::shared_ptr<Context::Inbox>& Context::inbox() {
  thread_local const auto own = std::make_shared<Inbox>();
  return own;
}

void Context::claim(bool assigns_unrelated) {
  if (pending_ && (pending_for_ != inbox() || (assigns_unrelated && !pending_->guards_variables))) {
    ++statistics.waits;
    queue().synchronize();
    if (auto verdict = settle_checks(); !verdict->error.empty())
      pending_for_->failures.emplace_back(this, std::move(verdict));
    pending_for_ = nullptr;
  }
  inbox()->throw_first(this, true);
}

std::shared_ptr<const Verdict> Context::expect_checks(bool guard_variables) {
  claim();
  if (!pending_) {
    pending_ = std::make_shared<Verdict>();
    pending_for_ = inbox();
  }
  pending_->guards_variables |= guard_variables;
  return pending_;
}

void Context::synchronize() { download(nullptr, {}, 0); }

void Context::download(void* to, backend::Address from, int64_t bytes) {
  claim();
  inbox()->throw_first(this, false);
  ++statistics.waits;
  transfer(bytes, [&] { bytes == 0 ? queue().synchronize() : queue().download(to, from, bytes); });
  if (pending_) settle_checks()->check();
}

std::shared_ptr<Verdict> Context::settle_checks() {
  const Uninterrupted whole;
  backend::Fault fault;
  queue().download(&fault, device_->fault(), sizeof fault);
  std::shared_ptr<Verdict> verdict = std::exchange(pending_, nullptr);
  verdict->known = true;
  if (!fault.raised) return verdict;
  const bool is_anothers = fault.size == 0 && distributed::process_world() != nullptr;
  verdict->error = is_anothers ? "an index is out of range in another rank's rows"
                               : ir::describe_failure(fault.operation, fault.index, fault.size);
  fault = {};
  queue().upload(device_->fault(), &fault, sizeof fault);
  return verdict;
}

}  // namespace tindra::runtime
