#include "backends/gpu/kernel_library.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/sha256.h"
#include "core/text.h"
#include "runtime/disk_cache.h"

namespace tindra::gpu {
namespace {

// A requested kernel that is not loaded yet.
struct Request {
  std::string key;
  std::string name;
  std::string source;
  FunctionHandle* handle;
};

// Kernels that share a binary.
using Module = std::vector<const Request*>;

// The directive makes a compiler's messages name the kernel, and count lines from its start.
std::string named_source(const Request& request) {
  std::string text = cat("\n#line 1 \"", request.name, "\"\n");
  std::string_view rest = request.source;
  for (std::size_t at = 0; (at = rest.find(KernelLibrary::kName)) != std::string_view::npos;) {
    text.append(rest.substr(0, at)).append(request.name);
    rest.remove_prefix(at + KernelLibrary::kName.size());
  }
  return cat(text, rest, '\n');
}

// Longest first, each into the module that has least work so far. A compiler's time grows
// about as the square of a kernel's length.
std::vector<Module> spread(Module kernels, std::size_t count) {
  std::stable_sort(kernels.begin(), kernels.end(), [](const Request* a, const Request* b) {
    return a->source.size() > b->source.size();
  });
  std::vector<Module> modules(std::min(count, kernels.size()));
  std::vector<std::size_t> sizes(modules.size());
  for (const Request* kernel : kernels) {
    const auto shortest = std::min_element(sizes.begin(), sizes.end());
    *shortest += kernel->source.size() * kernel->source.size() + 1;
    modules[shortest - sizes.begin()].push_back(kernel);
  }
  return modules;
}

void dump(const std::string& folder, const std::string& file_name, const std::string& source) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  std::FILE* file = std::fopen(cat(folder, '/', file_name).c_str(), "w");
  bool is_written = file && std::fwrite(source.data(), 1, source.size(), file) == source.size();
  if (file && std::fclose(file) != 0) is_written = false;
  if (!is_written) notify_once(cat("TINDRA_DUMP_KERNELS: cannot write to ", folder));
}

}  // namespace

// On disk, a kernel's entry holds the key of its module, whose entry holds the binary.
struct KernelLibrary::State {
  Driver& driver;
  std::string prelude;
  std::string context = sha256(cat(driver.compiler_identity(), '\0', prelude));
  DiskCache cache{};
  std::unordered_map<std::string, FunctionHandle> handles{};
  std::unordered_map<const FunctionHandle*, std::string> kernel_names{};
  std::map<std::string, Request> pending{};

  void load(const std::string& binary, const Module& module) {
    std::vector<std::string> names;
    for (const Request* kernel : module) names.push_back(kernel->name);
    const std::vector<FunctionHandle> loaded = driver.load(binary, names);
    for (std::size_t i = 0; i < module.size(); ++i) *module[i]->handle = loaded[i];
  }

  void load_cached(const std::map<std::string, Request>& requests) {
    std::map<std::string, Module> modules;
    for (const auto& [key, request] : requests) {
      if (const auto module_key = cache.get(key)) modules[*module_key].push_back(&request);
    }
    for (const auto& [key, module] : modules) {
      try {
        if (const auto binary = cache.get(key)) load(*binary, module);
      } catch (const DeviceError&) {
        // The driver refuses the binary. Its kernels are compiled again, which replaces them.
        continue;
      }
    }
  }

  void compile(const Module& kernels) {
    const std::vector<Module> modules = spread(kernels, std::max(driver.parallel_compiles(), 1));
    std::vector<std::future<std::string>> binaries;
    for (const Module& module : modules) {
      // They start longest first. This thread compiles any for which no other can be started.
      const auto policy =
          modules.size() == 1 ? std::launch::deferred : std::launch::async | std::launch::deferred;
      binaries.push_back(std::async(policy, [this, &module] {
        std::string source = prelude;
        for (const Request* kernel : module) source += named_source(*kernel);
        return driver.compile(source);
      }));
    }
    // Nothing else may use the driver while it compiles.
    for (const auto& binary : binaries) binary.wait();
    for (std::size_t i = 0; i < modules.size(); ++i) {
      const std::string binary = binaries[i].get();
      load(binary, modules[i]);
      const std::string key = sha256(binary);
      cache.put(key, binary);
      for (const Request* kernel : modules[i]) cache.put(kernel->key, key);
    }
  }
};

KernelLibrary::KernelLibrary(Driver& driver, std::string prelude)
    : state_(new State{driver, std::move(prelude)}) {}

KernelLibrary::~KernelLibrary() = default;

const FunctionHandle& KernelLibrary::request(std::string_view label, std::string source) {
  const std::string key = sha256(cat(state_->context, label, '\0', source));
  FunctionHandle& handle = state_->handles[key];
  if (handle || state_->pending.contains(key)) return handle;

  // PoCL names files after kernels, so names stay short.
  Request request{key, cat(label.substr(0, 48), '_', key.substr(0, 12)), std::move(source),
                  &handle};
  if (const char* folder = std::getenv("TINDRA_DUMP_KERNELS"); folder && *folder) {
    const Language language = state_->driver.language();
    const char* ending = language == Language::Cuda  ? ".cu"
                         : language == Language::Hip ? ".hip"
                                                     : ".cl";
    dump(folder, request.name + ending, state_->prelude + named_source(request));
  }
  state_->kernel_names[&handle] = request.name;
  state_->pending.emplace(key, std::move(request));
  return handle;
}

const std::string& KernelLibrary::name(const FunctionHandle& handle) const {
  return state_->kernel_names.at(&handle);
}

std::int64_t KernelLibrary::build() {
  const std::map<std::string, Request> requests = std::exchange(state_->pending, {});
  state_->load_cached(requests);
  Module missing;
  for (const auto& [key, request] : requests) {
    if (!*request.handle) missing.push_back(&request);
  }
  state_->compile(missing);
  return static_cast<std::int64_t>(missing.size());
}

}  // namespace tindra::gpu
