#include "backends/gpu/recorded_loop.h"

#include <array>

#include "backends/gpu/codegen/kernel_source.h"
#include "backends/gpu/recorded_loop.cuh.h"

namespace tindra::gpu {
namespace {

using backend::Address;

class CountedLoop final : public backend::RecordedLoop {
 public:
  explicit CountedLoop(Driver& driver) : driver_(driver), left_{driver.allocate(4), 0} {}
  ~CountedLoop() override { driver_.release(left_.base); }
  CountedLoop(const CountedLoop&) = delete;
  CountedLoop& operator=(const CountedLoop&) = delete;

  bool record(GpuDevice& device, FunctionRef<void()> body, Address flags, int64_t count) {
    if (!left_.base) return false;
    recording_ = driver_.record_loop([&](std::uint64_t condition) {
      body();
      const Tasks none;
      KernelSource k(1, device.properties(), none);
      k.begin_part(0);
      k.end_part("go_on", 1, 0,
                 fill_in(recorded_loop_cuh::kText, {{"flags", k.input(0, DType::Bool)},
                                                    {"fault", k.input(1, DType::Int32)},
                                                    {"left", k.output(2, DType::Int32)},
                                                    {"count", k.word(count)},
                                                    {"condition", k.word(condition, true)}}));
      const FunctionHandle& function = device.library().request(k.label(), k.text());
      device.library().build();
      const auto words = KernelSource::launch_words(k.words(), 0, device.properties());
      driver_.launcher(function, k.grid(), words)->launch(std::array{flags, device.fault(), left_});
    });
    return recording_ != nullptr;
  }

  void replay(std::int32_t most_iterations) override {
    driver_.upload(left_, &most_iterations, sizeof most_iterations);
    recording_->replay();
  }

 private:
  Driver& driver_;
  Address left_;  // The iterations that this replay may still take.
  std::unique_ptr<backend::Recording> recording_;
};

}  // namespace

std::unique_ptr<backend::RecordedLoop> record_loop(GpuDevice& device, FunctionRef<void()> body,
                                                   Address flags, int64_t count) {
  auto loop = std::make_unique<CountedLoop>(device.driver());
  return loop->record(device, body, flags, count) ? std::move(loop) : nullptr;
}

}  // namespace tindra::gpu
