// NVIDIA GPUs through the CUDA driver API.
#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>
#include <unordered_map>

#include "backends/gpu/about.h"
#include "backends/gpu/cuda/cublas.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/cuda/stream.h"
#include "backends/gpu/driver.h"
#include "backends/gpu/process_guard.h"
#include "core/sha256.h"
#include "core/text.h"

namespace tindra::gpu {
namespace cuda {
namespace {

using backend::Address;

struct Card {
  int device = 0;
  Target target;
  backend::Facts facts;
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
  backend::Facts& facts = card.facts;
  facts.name = cat("cuda:", number);
  facts.description = cat(name.data(), ", ", format_bytes(static_cast<double>(memory)));
  facts.memory = static_cast<std::int64_t>(memory);
  facts.launch_cost = 1 << 20;
  facts.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  facts.warp_width = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  facts.max_block_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  facts.shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  facts.registers_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  // No attribute gives this. It holds for every architecture that CUDA 12 supports.
  facts.registers_per_thread = 255;
  facts.more_shared_bytes = std::max(
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - facts.shared_bytes, 0);
  facts.runs_blocks_together = attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0;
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
  Dl_info found{};
  std::array<char, PATH_MAX> resolved{};
  if (dladdr(reinterpret_cast<const void*>(api().cuInit), &found) == 0 ||
      !realpath(found.dli_fname, resolved.data())) {
    return "";
  }
  const std::string path = resolved.data();
  const std::size_t at = path.rfind(kStem);
  const std::string release = at == std::string::npos ? "" : path.substr(at + kStem.size());
  // WSL's is libcuda.so.1.1.
  return release == "1" || release.starts_with("1.") ? "" : release;
}

class KernelLauncher final : public Launcher {
 public:
  KernelLauncher(const Stream& stream, Handle function, const Grid& grid,
                 std::vector<std::uint32_t> words)
      : stream_(stream), function_(function), grid_(grid), words_(std::move(words)) {
    // The driver reads the whole struct, which alignment may have padded.
    words_.resize(words_.size() + 3);
  }

  void launch(std::span<const Address> buffers) override {
    Handle stream = stream_.enter();
    if (grid_.blocks == 0) return;
    pointers_.resize(buffers.size());
    parameters_.resize(buffers.size() + 1);
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      pointers_[i] = device_pointer(buffers[i]);
      parameters_[i] = &pointers_[i];
    }
    parameters_.back() = words_.data();
    const auto start = [&](auto function, auto... extra) {
      return function(function_, grid_.blocks, 1, 1, grid_.threads, 1, 1, grid_.asked_shared_bytes,
                      stream, parameters_.data(), extra...);
    };
    check(grid_.together ? start(api().cuLaunchCooperativeKernel)
                         : start(api().cuLaunchKernel, nullptr),
          "launch a kernel");
  }

 private:
  const Stream& stream_;
  Handle function_;
  Grid grid_;
  std::vector<std::uint32_t> words_;
  std::vector<Pointer> pointers_;
  std::vector<void*> parameters_;
};

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(Card card)
      : card_(std::move(card)), nvrtc_(card_.target), stream_(card_.device) {
    card_.facts.uses_tf32 = backend::allows_tf32() && card_.target.architecture >= 80;
  }

  ~CudaDriver() override {
    if (!stream_.try_enter()) return;
    api().cuStreamSynchronize(stream_.handle());
    for (const auto& [key, module] : modules_) api().cuModuleUnload(module);
  }
  CudaDriver(const CudaDriver&) = delete;
  CudaDriver& operator=(const CudaDriver&) = delete;

  void* allocate(std::int64_t bytes) override { return stream_.allocate(bytes); }
  void release(void* base) override { stream_.release(base); }
  void upload(Address to, const void* from, std::int64_t bytes) override {
    stream_.upload(to, from, bytes);
  }
  void download(void* to, Address from, std::int64_t bytes) override {
    stream_.download(to, from, bytes);
  }
  void copy(Address to, Address from, std::int64_t bytes) override {
    stream_.copy(to, from, bytes);
  }
  void synchronize() override { stream_.synchronize(); }
  void throttle() override { stream_.throttle(); }
  std::unique_ptr<backend::Watch> watch(Address from, std::int64_t bytes) override {
    return stream_.watch(from, bytes);
  }
  std::unique_ptr<backend::Recording> record(FunctionRef<void()> work) override {
    return stream_.record(work);
  }
  void branch(FunctionRef<void()> work) override { stream_.branch(work); }
  void rejoin() override { stream_.rejoin(); }
  void time(int row, FunctionRef<void()> work) override { stream_.time(row, work); }
  void collect_times() override { stream_.collect_times(); }

  [[nodiscard]] const backend::Facts& facts() const override { return card_.facts; }
  [[nodiscard]] Language language() const override { return Language::Cuda; }
  [[nodiscard]] std::string compiler_identity() const override {
    return cat("cuda ", api().version, " sm_", card_.target.architecture, ' ', nvrtc_.identity());
  }

  [[nodiscard]] int parallel_compiles() const override {
    // Each module parses NVRTC's own header again, so many small ones gain little.
    constexpr int kMost = 8;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return kMost;
    return std::min(CPU_COUNT(&allowed), kMost);
  }

  std::string compile(const std::string& source) override {
    require_usable_drivers();
    return nvrtc_.compile(source);
  }

  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names) override {
    stream_.enter();
    const std::string key = sha256(binary);
    if (!modules_.contains(key)) {
      Handle module = nullptr;
      check(api().cuModuleLoadData(&module, binary.c_str()), "load compiled kernels");
      modules_.emplace(key, module);
    }
    std::vector<FunctionHandle> functions(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      check(api().cuModuleGetFunction(&functions[i], modules_.at(key), names[i].c_str()),
            "find kernel " + names[i]);
      names_[functions[i]] = names[i];
    }
    return functions;
  }

  std::unique_ptr<Launcher> launcher(FunctionHandle function, const Grid& grid,
                                     std::vector<std::uint32_t> words) override {
    stream_.enter();
    int limit = 0;
    check(api().cuFuncGetAttribute(&limit, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
          "query a kernel");
    if (grid.threads > limit) {
      fail<DeviceError>("kernel ", names_[function], " needs ", grid.threads,
                        " threads in a block, but ", facts().name, " can give it ", limit);
    }
    if (grid.blocks > INT_MAX) {
      fail<DeviceError>("kernel ", names_[function], " needs ", grid.blocks, " blocks, but ",
                        facts().name, " can give it ", INT_MAX);
    }
    if (grid.asked_shared_bytes > 0) {
      check(api().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     facts().shared_bytes + facts().more_shared_bytes),
            "give a kernel its shared memory");
    }
    return std::make_unique<KernelLauncher>(stream_, function, grid, std::move(words));
  }

  std::string vendor_matmul_refusal() override {
    require_usable_drivers();
    if (!cublas_ && cublas_refusal_.empty()) {
      try {
        cublas_.emplace(stream_, card_.target, facts().uses_tf32);
      } catch (const DeviceError& error) {
        cublas_refusal_ = error.what();
      }
    }
    return cublas_refusal_;
  }

  std::unique_ptr<VendorMatmul> vendor_matmul(const MatmulShape& shape, int alignment) override {
    if (!vendor_matmul_refusal().empty()) throw DeviceError(cublas_refusal_);
    return cublas_->plan(shape, alignment);
  }

 private:
  Card card_;
  Nvrtc nvrtc_;
  Stream stream_;
  std::optional<Cublas> cublas_;
  std::string cublas_refusal_;
  // By the digest of the binary, as its kernels may be asked for at different times.
  std::unordered_map<std::string, Handle> modules_;
  std::unordered_map<FunctionHandle, std::string> names_;
};

}  // namespace
}  // namespace cuda

std::vector<Candidate> cuda_candidates() {
  std::vector<Candidate> candidates;
  for (const cuda::Card& card : cuda::cards()) {
    const double speed = 1.0 * card.facts.multiprocessors * card.target.architecture;
    candidates.push_back({card.facts.description, true, speed, true});
  }
  return candidates;
}

std::string cuda_refusal(int number) {
  const cuda::Card& card = cuda::card_at(number);
  try {
    const cuda::Nvrtc compiler(card.target);
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "";
}

About about_cuda(int number) {
  const int version = cuda::api().version;
  const std::string runs = cat("CUDA ", version / 1000, '.', version % 1000 / 10);
  const std::string release = cuda::driver_release();
  return {cat("sm_", cuda::card_at(number).target.architecture),
          release.empty() ? runs : cat(release, " (", runs, ")")};
}

std::unique_ptr<Driver> open_cuda(int number) {
  return std::make_unique<cuda::CudaDriver>(cuda::card_at(number));
}

}  // namespace tindra::gpu
