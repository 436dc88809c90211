// All of a CUDA or HIP driver but its compiler and its libraries.
#pragma once

#include <unordered_map>

#include "backends/gpu/streams/stream.h"

namespace tindra::gpu::streams {

class StreamDriver : public Driver {
 public:
  StreamDriver(const Calls& calls, int device, backend::DeviceProperties properties);
  ~StreamDriver() override;
  StreamDriver(const StreamDriver&) = delete;
  StreamDriver& operator=(const StreamDriver&) = delete;

  void* allocate(std::int64_t bytes) override { return stream_.allocate(bytes); }
  void release(void* base) override { stream_.release(base); }
  void upload(backend::Address to, const void* from, std::int64_t bytes) override {
    stream_.upload(to, from, bytes);
  }
  void download(void* to, backend::Address from, std::int64_t bytes) override {
    stream_.download(to, from, bytes);
  }
  void copy(backend::Address to, backend::Address from, std::int64_t bytes) override {
    stream_.copy(to, from, bytes);
  }
  void synchronize() override { stream_.synchronize(); }
  void throttle() override { stream_.throttle(); }
  std::unique_ptr<backend::Watch> watch(backend::Address from, std::int64_t bytes) override {
    return stream_.watch(from, bytes);
  }
  std::unique_ptr<backend::Recording> record(FunctionRef<void()> work) override {
    return may_record ? stream_.record(work) : nullptr;
  }
  std::unique_ptr<backend::Recording> record_loop(FunctionRef<void(std::uint64_t)> work) override {
    return may_record ? stream_.record_loop(work) : nullptr;
  }
  void branch(FunctionRef<void()> work) override { stream_.branch(work); }
  void rejoin() override { stream_.rejoin(); }
  void time(int row, FunctionRef<void()> work) override {
    stream_.may_record = may_record;
    stream_.time(row, work);
  }
  void collect_times() override { stream_.collect_times(); }

  [[nodiscard]] const backend::DeviceProperties& properties() const override { return properties_; }
  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names) override;
  std::unique_ptr<Launcher> launcher(FunctionHandle function, const Grid& grid,
                                     std::vector<std::uint32_t> words) override;

 protected:
  Stream& stream() { return stream_; }

 private:
  const Calls& calls_;
  backend::DeviceProperties properties_;
  Stream stream_;
  // By their binaries, as a module's kernels may be asked for at different times, and HIP may read
  // a binary until its module is unloaded.
  std::unordered_map<std::string, Handle> modules_;
  std::unordered_map<FunctionHandle, std::string> names_;
};

}  // namespace tindra::gpu::streams
