// NVIDIA GPUs through the CUDA driver API.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "backends/gpu/cuda/cublas.h"
#include "backends/gpu/cuda/cudnn.h"
#include "backends/gpu/cuda/cufft.h"
#include "backends/gpu/cuda/cusolver.h"
#include "backends/gpu/cuda/nccl.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/driver_kinds.h"
#include "backends/gpu/process_guard.h"
#include "backends/gpu/streams/stream_driver.h"
#include "core/system.h"
#include "core/text.h"
#include "device/sums.h"

namespace tindra::gpu {
namespace cuda {
namespace {

struct Card {
  int device = 0;
  Target target;
  backend::DeviceProperties properties;
  std::string serial;
};

Card query_card(int number) {
  const Api& cu = api();
  Card card;
  check(cu.cuDeviceGet(&card.device, number), "find a device");
  const auto attribute = [&](int which) {
    int value = 0;
    check(cu.cuDeviceGetAttribute(&value, which, card.device), "query a device");
    return value;
  };
  std::array<char, 256> name{};
  check(cu.cuDeviceGetName(name.data(), name.size() - 1, card.device), "query a device");
  std::size_t memory = 0;
  check(cu.cuDeviceTotalMem(&memory, card.device), "query a device");

  card.target = {10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                 cu.version / 1000};
  card.serial = streams::serial_of(cu.cuDeviceGetUuid_v2, card.device);
  backend::DeviceProperties& properties = card.properties;
  properties.name = cat("cuda:", number);
  properties.description = cat(name.data(), ", ", format_bytes(static_cast<double>(memory)));
  properties.memory = static_cast<std::int64_t>(memory);
  properties.launch_cost = 1 << 20;
  properties.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  properties.warp_width = properties.shuffle_lanes = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  properties.max_block_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  properties.shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  properties.registers_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  // No attribute gives this. It holds for every architecture that CUDA 12 supports.
  properties.registers_per_thread = 255;
  properties.totals_per_thread = 128;
  properties.more_shared_bytes = std::max(
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - properties.shared_bytes,
      0);
  properties.runs_blocks_together = attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0;
  if (attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0)
    properties.watchdog = backend::kSafeSeconds;
  return card;
}

// Kept, so that a forked child can still list the cards without calling the driver.
const std::vector<Card>& cards() {
  static const std::vector<Card> list = [] {
    int count = 0;
    check(api().cuDeviceGetCount(&count), "count devices");
    if (count == 0) fail<DeviceError>("NVIDIA's driver finds no GPU");
    std::vector<Card> found;
    found.reserve(count);
    for (int number = 0; number < count; ++number) found.push_back(query_card(number));
    return found;
  }();
  return list;
}

const Card& card_at(int number) {
  if (number < 0 || static_cast<std::size_t>(number) >= cards().size()) {
    fail<DeviceError>("there is no cuda:", number, "; CUDA finds ", cards().size(), " GPUs");
  }
  return cards()[number];
}

// Such as "580.95.05", or "". The driver API does not give it, but its library is named after it.
std::string driver_release() {
  constexpr std::string_view kStem = "/libcuda.so.";
  std::array<char, PATH_MAX> resolved{};
  if (!realpath(file_of(api().library["cuInit"]).c_str(), resolved.data())) return "";
  const std::string path = resolved.data();
  const std::size_t at = path.rfind(kStem);
  const std::string release = at == std::string::npos ? "" : path.substr(at + kStem.size());
  // WSL's is libcuda.so.1.1.
  return release == "1" || release.starts_with("1.") ? "" : release;
}

backend::DeviceProperties properties_of(const Card& card) {
  backend::DeviceProperties properties = card.properties;
  properties.has_tf32 = card.target.architecture >= 80;
  properties.uses_tf32 = backend::allows_tf32() && properties.has_tf32;
  // The other cards' tensor cores are less than six times as quick as their float32 units, or are
  // so only through instructions that we lack.
  if (card.target.architecture == 80) properties.splits_float32 = backend::TensorCores::Warp;
  if (card.target.architecture == 90) properties.splits_float32 = backend::TensorCores::WarpGroup;
  // Earlier drivers cannot record such a launch in a graph.
  properties.starts_kernels_early = card.target.architecture >= 90 && api().version >= 12030;
  properties.has_clusters = card.target.architecture >= 90;
  return properties;
}

class CudaDriver final : public streams::StreamDriver {
 public:
  explicit CudaDriver(const Card& card)
      : StreamDriver(calls(), card.device, properties_of(card)), card_(card), nvrtc_(card.target) {}

  // The library's products may still be running when it is shut down.
  ~CudaDriver() override {
    if (stream().try_enter()) stream().calls().finish_stream(stream().handle());
  }
  CudaDriver(const CudaDriver&) = delete;
  CudaDriver& operator=(const CudaDriver&) = delete;

  [[nodiscard]] Language language() const override { return Language::Cuda; }
  [[nodiscard]] std::string compiler_identity() const override {
    return cat("cuda ", api().version, " sm_", card_.target.architecture, ' ', nvrtc_.identity());
  }

  [[nodiscard]] int parallel_compiles() const override {
    // Each module parses NVRTC's own header again, and only one at a time can.
    constexpr int kMost = 16;
    return std::min(allowed_processor_count(), kMost);
  }

  std::string compile(const std::string& source) override {
    require_usable_drivers();
    return nvrtc_.compile(source);
  }

  std::string library_refusal(Library library) override {
    require_usable_drivers();
    const auto [found, is_new] = refusals_.try_emplace(library);
    try {
      if (is_new && library == Library::Matmul)
        cublas_ = std::make_unique<Cublas>(stream(), card_.target, properties().uses_tf32);
      if (is_new && library == Library::Convolution)
        cudnn_ = std::make_unique<Cudnn>(stream(), card_.target, properties().uses_tf32);
      if (is_new && library == Library::Fourier)
        cufft_ = std::make_unique<Cufft>(stream(), card_.target);
      if (is_new && library == Library::Solver)
        cusolver_ = std::make_unique<Cusolver>(stream(), card_.target);
    } catch (const DeviceError& error) {
      found->second = error.what();
    } catch (...) {
      refusals_.erase(found);
      throw;
    }
    return found->second;
  }

  std::string library_version(Library library) override {
    require(library);
    if (library == Library::Fourier) return cat(cufft_->version());
    if (library == Library::Solver) return cat(cusolver_->version());
    return cat(library == Library::Matmul ? cublas_->version() : cudnn_->version());
  }

  std::unique_ptr<VendorPlan> vendor_matmul(const MatmulShape& shape, int alignment) override {
    require(Library::Matmul);
    return cublas_->plan(shape, alignment);
  }

  std::shared_ptr<VendorPlan> vendor_convolution(const ir::Convolution& form) override {
    require(Library::Convolution);
    return cudnn_->plan(form);
  }

  std::unique_ptr<backend::Kernel> vendor_kernel(const backend::Task& task) override {
    const bool is_fourier = task.node->op == ir::Op::Fourier;
    require(is_fourier ? Library::Fourier : Library::Solver);
    return is_fourier ? cufft_->kernel(task) : cusolver_->kernel(task);
  }

  backend::Sums* vendor_sums() override {
    if (!nccl_) nccl_ = start_nccl(*this, stream(), card_.serial);
    return nccl_->get();
  }

 private:
  void require(Library library) {
    if (const std::string why = library_refusal(library); !why.empty()) throw DeviceError(why);
  }

  Card card_;
  Nvrtc nvrtc_;
  std::unique_ptr<Cublas> cublas_;
  std::unique_ptr<Cudnn> cudnn_;
  std::unique_ptr<Cufft> cufft_;
  std::unique_ptr<Cusolver> cusolver_;
  std::optional<std::unique_ptr<backend::Sums>> nccl_;  // Once it has been tried.
  std::map<Library, std::string> refusals_;             // Of those that have been tried.
};

std::vector<Candidate> candidates() {
  std::vector<Candidate> found;
  for (const Card& card : cards()) {
    const double speed = 1.0 * card.properties.multiprocessors * card.target.architecture;
    found.push_back({card.properties.description, true, speed, Vendor::Nvidia});
  }
  return found;
}

std::string refusal(int number) {
  const Card& card = card_at(number);
  try {
    const Nvrtc compiler(card.target);
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "";
}

About about(int number) {
  const int version = api().version;
  const std::string runs = cat("CUDA ", version / 1000, '.', version % 1000 / 10);
  const std::string release = driver_release();
  return {cat("sm_", card_at(number).target.architecture),
          release.empty() ? runs : cat(release, " (", runs, ")"), card_at(number).serial};
}

std::unique_ptr<Driver> open(int number) { return std::make_unique<CudaDriver>(card_at(number)); }

}  // namespace
}  // namespace cuda

const DriverKind kCudaKind{"cuda", cuda::candidates, cuda::refusal, cuda::about, cuda::open};

}  // namespace tindra::gpu
