#include "backends/gpu/streams/stream_driver.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/text.h"

namespace tindra::gpu::streams {
namespace {

class KernelLauncher final : public Launcher {
 public:
  KernelLauncher(const Stream& stream, Handle function, Grid grid, std::vector<std::uint32_t> words)
      : stream_(stream), function_(function), grid_(std::move(grid)), words_(std::move(words)) {}

  void launch(std::span<const backend::Address> buffers) override {
    Handle stream = stream_.enter();
    if (grid_.blocks == 0) return;
    if (each_.empty()) lay_out(buffers.size());
    std::ranges::transform(buffers, packed_.begin(), device_pointer);
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      const MatrixMap& map = grid_.maps[i];
      stream_.calls().check(stream_.calls().encode_map(&maps_[i], packed_[map.parameter], map),
                            "describe a matrix");
    }
    const Arguments arguments{each_.data(), packed_.data(),
                              buffers.size() * sizeof(Pointer) + words_bytes()};
    stream_.calls().check(stream_.calls().launch(function_, grid_, stream, arguments),
                          "launch a kernel");
  }

 private:
  [[nodiscard]] std::size_t words_bytes() const { return words_.size() * sizeof(std::uint32_t); }

  void lay_out(std::size_t buffers) {
    // The driver reads the whole struct of words, which alignment may have padded.
    packed_.assign(buffers + words_.size() / 2 + 2, 0);
    std::memcpy(&packed_[buffers], words_.data(), words_bytes());
    for (std::size_t i = 0; i <= buffers; ++i) each_.push_back(&packed_[i]);
    maps_.resize(grid_.maps.size());
    for (TensorMap& map : maps_) each_.push_back(&map);
  }

  const Stream& stream_;
  Handle function_;
  Grid grid_;
  std::vector<std::uint32_t> words_;
  std::vector<Pointer> packed_;  // The buffers, and then the words.
  std::vector<TensorMap> maps_;
  std::vector<void*> each_;
};

}  // namespace

StreamDriver::StreamDriver(const Calls& calls, int device, backend::DeviceProperties properties)
    : calls_(calls), properties_(std::move(properties)), stream_(calls, device) {}

StreamDriver::~StreamDriver() {
  if (!stream_.try_enter()) return;
  calls_.finish_stream(stream_.handle());
  for (const auto& [binary, module] : modules_) {
    if (module) calls_.unload_module(module);
  }
}

std::vector<FunctionHandle> StreamDriver::load(const std::string& binary,
                                               const std::vector<std::string>& names) {
  stream_.enter();
  auto& [kept, module] = *modules_.try_emplace(binary, nullptr).first;
  if (!module) {
    Handle loaded = nullptr;
    calls_.check(calls_.load_module(&loaded, kept.c_str()), "load compiled kernels");
    module = loaded;
  }
  std::vector<FunctionHandle> functions(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    calls_.check(calls_.find_function(&functions[i], module, names[i].c_str()),
                 "find kernel " + names[i]);
    names_[functions[i]] = names[i];
  }
  return functions;
}

std::unique_ptr<Launcher> StreamDriver::launcher(FunctionHandle function, const Grid& grid,
                                                 std::vector<std::uint32_t> words) {
  stream_.enter();
  const auto require = [&](std::int64_t needed, std::int64_t most, const char* what) {
    if (needed <= most) return;
    fail<DeviceError>("kernel ", names_[function], " needs ", needed, what, ", but ",
                      properties_.name, " can give it ", most);
  };
  int most_threads = 0;
  calls_.check(calls_.most_threads(&most_threads, function), "query a kernel");
  require(grid.threads, most_threads, " threads in a block");
  require(grid.blocks,
          std::min<std::int64_t>(INT_MAX, calls_.most_grid_threads / std::max(grid.threads, 1)),
          " blocks");
  if (grid.asked_shared_bytes > 0) {
    calls_.check(calls_.allow_shared_bytes(
                     function, properties_.shared_bytes + properties_.more_shared_bytes),
                 "give a kernel its shared memory");
  }
  return std::make_unique<KernelLauncher>(stream_, function, grid, std::move(words));
}

}  // namespace tindra::gpu::streams
