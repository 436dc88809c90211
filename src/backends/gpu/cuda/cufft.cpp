#include "backends/gpu/cuda/cufft.h"

#include "core/text.h"
#include "ir/fourier.h"

namespace tindra::gpu::cuda {
namespace {

TINDRA_CUFFT_CONSTANTS(TINDRA_CONSTANT)

void check_transform(int status, std::string_view action) {
  if (status == CUFFT_ALLOC_FAILED) fail<MemoryError>("cuFFT has too little memory to ", action);
  if (status != CUFFT_SUCCESS) fail<DeviceError>("cuFFT failed to ", action, ": status ", status);
}

}  // namespace

class Cufft::Transform final : public backend::Kernel {
 public:
  Transform(const Cufft& fft, const backend::Task& task)
      : fft_(fft),
        from_(task.operands[0].buffer),
        to_(task.results[0]),
        sign_(task.node->as<ir::FourierForm>().is_inverse ? 1 : -1) {
    const ir::Type& x = task.node->inputs[0]->type;
    const bool is_real = x.shape[2] == 1;
    const int kind = x.dtype == DType::Float32 ? (is_real ? CUFFT_R2C : CUFFT_C2C)
                                               : (is_real ? CUFFT_D2Z : CUFFT_Z2Z);
    fft.stream_.enter();
    check_transform(fft.cufftCreate(&plan_), "make a plan");
    long long length = x.shape[1];
    std::size_t bytes = 0;
    fft.cufftSetAutoAllocation(plan_, 0);
    const int status = fft.cufftMakePlanMany64(plan_, 1, &length, nullptr, 1, 0, nullptr, 1, 0,
                                               kind, x.shape[0], &bytes);
    if (status != CUFFT_SUCCESS) fft.cufftDestroy(plan_);
    check_transform(status, cat("plan a transform of ", x));
    scratch_bytes = static_cast<int64_t>(bytes);
  }
  ~Transform() override {
    if (!fft_.stream_.try_enter()) return;
    fft_.stream_.calls().finish_stream(fft_.stream_.handle());  // The plan owns its tables.
    fft_.cufftDestroy(plan_);
  }
  Transform(const Transform&) = delete;
  Transform& operator=(const Transform&) = delete;

  void launch(backend::Buffers buffers, backend::Address scratch) override {
    check_transform(fft_.cufftSetStream(plan_, fft_.stream_.enter()), "take a stream");
    check_transform(fft_.cufftSetWorkArea(plan_, scratch.pointer()), "take its scratch");
    check_transform(
        fft_.cufftXtExec(plan_, buffers[from_].pointer(), buffers[to_].pointer(), sign_),
        "transform");
  }

 private:
  const Cufft& fft_;
  int from_, to_, sign_;
  int plan_ = 0;
};

Cufft::Cufft(const streams::Stream& stream, Target target)
    : library(load_toolkit_library("libcufft.so.", target, -1)), stream_(stream) {}

int Cufft::version() const {
  int number = 0;
  cufftGetVersion(&number);
  return number;
}

std::unique_ptr<backend::Kernel> Cufft::kernel(const backend::Task& task) const {
  return std::make_unique<Transform>(*this, task);
}

}  // namespace tindra::gpu::cuda
