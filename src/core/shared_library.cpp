#include "core/shared_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <unistd.h>

#include <mutex>

#include "core/format.h"

namespace tindra {
namespace {

std::mutex folders_mutex;

std::vector<std::string>& folders() {
  static std::vector<std::string> list;
  return list;
}

// A wheel puts a hash in the name of a library that it carries, so a name may have a `*`.
std::string first_match(const std::string& folder, const std::string& name) {
  if (name.find('*') == std::string::npos) return cat(folder, "/", name);
  std::string pattern;
  for (const char c : folder) pattern += c == '/' ? cat(c) : cat('\\', c);
  glob_t found{};
  const bool any = glob(cat(pattern, "/", name).c_str(), 0, nullptr, &found) == 0;
  std::string path = any ? found.gl_pathv[0] : "";
  globfree(&found);
  return path;
}

}  // namespace

void add_library_folder(const std::string& folder) {
  const std::lock_guard lock(folders_mutex);
  folders().push_back(folder);
}

std::vector<std::string> library_folders() {
  const std::lock_guard lock(folders_mutex);
  return folders();
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::vector<std::string> candidates;
  for (const std::string& name : names) {
    const std::lock_guard lock(folders_mutex);
    for (const std::string& folder : folders()) {
      std::string path = first_match(folder, name);
      if (access(path.c_str(), R_OK) == 0) candidates.push_back(std::move(path));
    }
    candidates.push_back(name);
  }
  std::vector<std::string> reasons;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_) {
      path_ = candidate;
      return;
    }
    const char* reason = dlerror();
    reasons.push_back(reason ? reason : candidate);
  }
  fail<DeviceError>(join(reasons, "; "));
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
