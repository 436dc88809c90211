// A device's memory, and its one in-order queue of work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/function_ref.h"

namespace tindra::backend {

// A place in device memory. `base` is what `allocate` returned: a pointer, or a driver's handle.
struct Address {
  void* base = nullptr;
  std::int64_t offset = 0;

  Address operator+(std::int64_t bytes) const { return {base, offset + bytes}; }
  bool operator==(const Address&) const = default;
  // Only where `base` is a pointer.
  [[nodiscard]] char* pointer() const { return static_cast<char*>(base) + offset; }
};

// Queued work, kept so that one call queues it all again. It may be destroyed while it runs.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void replay() = 0;
};

// Follows a few bytes of a device's memory without leaving the device idle.
class Watch {
 public:
  virtual ~Watch() = default;
  // Queues a copy of them, and then gives the one that the call before queued, if there was one.
  virtual bool look(void* to) = 0;
};

// Calls may come from any thread, but never two at once. A failure throws DeviceError.
class Queue {
 public:
  virtual ~Queue() = default;

  // Whether its memory is the process's own, and its work is done by the time a call returns.
  [[nodiscard]] virtual bool is_host() const { return false; }

  // At least one byte, aligned to 256. Null if the device has too little memory.
  virtual void* allocate(std::int64_t bytes) = 0;
  // Queued work may still be using the memory. Never throws.
  virtual void release(void* base) = 0;

  // Ordered after queued work, but avoids waiting for it. `from` may be freed on return.
  virtual void upload(Address to, const void* from, std::int64_t bytes) = 0;
  // Waits for queued work.
  virtual void download(void* to, Address from, std::int64_t bytes) = 0;
  virtual void copy(Address to, Address from, std::int64_t bytes) = 0;

  virtual void synchronize() = 0;
  // Waits for the work queued before the previous call.
  virtual void throttle() = 0;
  // Null where a download costs no more.
  virtual std::unique_ptr<Watch> watch(Address /*from*/, std::int64_t /*bytes*/) { return nullptr; }

  // Records the launches and copies that `work` queues, without running them. Returns null,
  // without calling `work`, if the device cannot record.
  virtual std::unique_ptr<Recording> record(FunctionRef<void()> /*work*/) { return nullptr; }

  // Queues `work` after what is queued now, but lets what is queued until `rejoin` overlap with it.
  virtual void branch(FunctionRef<void()> work) { work(); }
  virtual void rejoin() {}

  // Calls `work`, and sooner or later gives the profiler the device's time for the launches and
  // copies that it queues, as one span of `row`. It may be recorded, if all else in the recording
  // is timed too.
  virtual void time(int /*row*/, FunctionRef<void()> work) { work(); }
  // Waits for the times that the profiler does not have yet.
  virtual void collect_times() {}

  // Cleared for a device whose replays have given wrong results.
  bool may_record = true;
};

}  // namespace tindra::backend
