// An open device: its memory, its shared arena and its fault.
#pragma once

#include <memory>
#include <string>

#include "runtime/allocator.h"

namespace tindra::runtime {

class Context;

// The outcome of the index checks queued by one thread between two waits of the host.
struct Verdict {
  // Throws IndexError if a check is known to have failed.
  void check() const;

  bool known = false;
  std::string error;
  bool guards_variables = false;  // Whether a failure holds back assignments.
  mutable bool is_reported = false;
};

// The elements of an array, on one device.
class Storage {
 public:
  Storage(Context& context, int64_t bytes);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] backend::Address address() const { return {block_.base, 0}; }
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  // Throws the IndexError that spoilt these elements, if the host knows of one.
  void check_verdict() const;
  // The same, after waiting until it knows.
  void await_verdict() const;
  // Waits for the elements, and throws any IndexError that this thread's work has met.
  void read(void* destination) const;
  // Takes the elements of a storage of the same size, which may be on another device.
  void copy_from(const Storage& source);

  // The checks that the elements depend on, so that a spoilt array is never read as a good one.
  std::shared_ptr<const Verdict> verdict;
  // Whether the ranks made their copies equal, and this one has since been changed only by them
  // all.
  bool is_replicated = false;

 private:
  Context& context_;
  Allocator::Block block_;
  int64_t bytes_;
};

// Not safe from two threads at once, but for freeing a Storage.
class Context {
 public:
  explicit Context(std::unique_ptr<backend::Device> device);

  backend::Device& device() { return *device_; }
  backend::Queue& queue() { return device_->queue(); }
  Allocator& allocator() { return allocator_; }

  // Gives up the arena rather than fail. The next program takes one that fits.
  Allocator::Block allocate(int64_t bytes);

  // Programs run one after another, so they all keep their temporaries in one arena. It moves when
  // it grows.
  // Work that has been abandoned keeps its own.
  std::shared_ptr<Storage> arena(int64_t bytes, std::size_t piece = 0);

  // Precedes work. The device has one fault, which another call's failure must not have raised. So
  // this waits for the checks of any other thread and, if the work `assigns_unrelated` variables,
  // for this thread's own that guard none. A failure is left for its thread's next read, but one
  // that has held back variables is thrown at its next work.
  void claim(bool assigns_unrelated = false);

  // Says that work with index checks is being queued, and returns their verdict to come.
  std::shared_ptr<const Verdict> expect_checks(bool guard_variables = false);

  // Waits for all queued work. If it raised the fault, clears that and throws IndexError.
  void synchronize();
  // The same, and it copies memory to the host.
  void download(void* to, backend::Address from, int64_t bytes);

  DeviceStatistics statistics;
  // Under TINDRA_CHECK, the CPU that its kernels are compared with.
  backend::Device* reference = nullptr;

 private:
  struct Inbox;
  static const std::shared_ptr<Inbox>& inbox();
  // Reads and clears the fault, once the device is idle.
  std::shared_ptr<Verdict> settle_checks();

  std::unique_ptr<backend::Device> device_;
  Allocator allocator_;
  std::vector<std::shared_ptr<Storage>> arena_;  // In pieces, where one buffer cannot hold it.
  std::shared_ptr<Verdict> pending_;
  std::shared_ptr<Inbox> pending_for_;
};

}  // namespace tindra::runtime
