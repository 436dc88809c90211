#include "core/shared_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <mutex>

#include "core/text.h"

namespace tindra {
namespace {

std::mutex folders_mutex;

std::vector<std::string>& folders() {
  static std::vector<std::string> list;
  return list;
}

}  // namespace

void add_library_folder(const std::string& folder) {
  const std::lock_guard lock(folders_mutex);
  folders().push_back(folder);
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::vector<std::string> candidates;
  for (const std::string& name : names) {
    const std::lock_guard lock(folders_mutex);
    for (const std::string& folder : folders()) {
      std::string path = cat(folder, "/", name);
      if (access(path.c_str(), R_OK) == 0) candidates.push_back(std::move(path));
    }
    candidates.push_back(name);
  }
  std::string reasons;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_) {
      path_ = candidate;
      return;
    }
    const char* reason = dlerror();
    reasons += cat(reasons.empty() ? "" : "; ", reason ? reason : candidate);
  }
  fail<DeviceError>(reasons);
}

void* SharedLibrary::find(const std::string& symbol) const {
  return dlsym(handle_, symbol.c_str());
}

void* SharedLibrary::require(const std::string& symbol) const {
  void* address = find(symbol);
  if (!address) fail<DeviceError>(path_, " lacks ", symbol, "; it may be too old");
  return address;
}

}  // namespace tindra
