#include "runtime/context.h"

#include <vector>

#include "core/text.h"
#include "distributed/world.h"
#include "ir/builder.h"
#include "runtime/profiler.h"

namespace tindra::runtime {

Storage::Storage(Context& context, int64_t bytes)
    : context_(context), block_(context.allocate(bytes)), bytes_(bytes) {}

Storage::~Storage() { context_.allocator().release(block_); }

void Storage::check_verdict() const {
  if (verdict && !verdict->error.empty()) throw IndexError(verdict->error);
}

void Storage::read(void* destination) const {
  check_verdict();
  context_.download(destination, address(), bytes_);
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
    if (source.verdict) source.context_.synchronize();
    context_.queue().upload(address(), source.address().pointer(), bytes_);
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
    if (!arena_) throw;
    arena_.reset();
    return allocator_.allocate(bytes);
  }
}

backend::Address Context::arena(int64_t bytes) {
  if (!arena_ || arena_->bytes() < bytes) {
    arena_.reset();
    arena_.emplace(*this, bytes);
  }
  return arena_->address();
}

std::shared_ptr<const Verdict> Context::expect_checks() {
  if (!pending_) pending_ = std::make_shared<Verdict>();
  return pending_;
}

void Context::synchronize() {
  ++statistics.waits;
  queue().synchronize();
  settle_checks();
}

void Context::download(void* to, backend::Address from, int64_t bytes) {
  if (bytes == 0) return synchronize();
  ++statistics.waits;
  queue().download(to, from, bytes);
  settle_checks();
}

void Context::settle_checks() {
  if (!pending_) return;
  backend::Fault fault;
  queue().download(&fault, device_->fault(), sizeof fault);
  const std::shared_ptr<Verdict> verdict = std::exchange(pending_, nullptr);
  verdict->known = true;
  if (!fault.raised) return;
  const bool is_anothers = fault.size == 0 && distributed::process_world() != nullptr;
  verdict->error = is_anothers ? "an index is out of range in another rank's rows"
                               : cat(ir::numbered_text(fault.operation), ": index ", fault.index,
                                     " is out of range for an axis of size ", fault.size);
  fault = {};
  queue().upload(device_->fault(), &fault, sizeof fault);
  throw IndexError(verdict->error);
}

}  // namespace tindra::runtime
