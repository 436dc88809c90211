// Runs a Repeat. Its body counts its own iterations on the device.
#pragma once

#include "core/lru_cache.h"
#include "runtime/executable.h"

namespace tindra::runtime {

// A loop that is short and of a known length is only queued, so a program's recording holds it. Any
// other has a recording of its own, and the host looks at its condition between bursts of that.
class RepeatKernel : public backend::Kernel {
 public:
  RepeatKernel(const backend::Task& task, backend::Device& device, backend::CompileContext* context,
               int numbered);

  void load() override { body_.load(); }
  void launch(backend::Buffers buffers, backend::Address scratch) override;

  Executable& body() { return body_; }
  [[nodiscard]] bool is_whole() const { return whole_ != nullptr; }

 private:
  // For one set of addresses.
  struct Replay {
    int64_t iterations = 0;  // That were queued without it.
    std::unique_ptr<backend::RecordedLoop> loop;
    std::unique_ptr<backend::Recording> iteration;  // Where the device has no loops.
  };

  // Queues up to `most` iterations, and returns how many. The device may stop sooner if it is done.
  int64_t queue_burst(Replay& replay, FunctionRef<void()> iterate, backend::Address flags,
                      int64_t most);
  [[nodiscard]] bool goes_on(backend::Address flags, bool looks_for_fault);

  const backend::Task& task_;
  backend::Device& device_;
  int64_t iterations_;
  std::size_t carries_;
  Executable body_;
  std::unique_ptr<backend::Kernel> whole_;  // If the device has one, it stands in for the body's.
  bool is_watched_ = false, is_replayed_ = false;
  std::vector<std::uint8_t> flags_;  // Of the condition, if it is watched.
  std::int32_t burst_ = 16;
  LruCache<Replay> replays_{4};
};

}  // namespace tindra::runtime
