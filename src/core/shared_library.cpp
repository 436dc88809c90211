#include "core/shared_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <mutex>

#include "core/format.h"
#include "core/system.h"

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

std::vector<std::string> library_folders() {
  const std::lock_guard lock(folders_mutex);
  return folders();
}

std::string file_of(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 && found.dli_fname ? found.dli_fname : "";
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, std::string_view message) {
  std::vector<std::string> candidates;
  for (const std::string& name : names) {
    for (const std::string& folder : library_folders()) {
      // A wheel puts a hash in the name of a library that it carries.
      const std::vector<std::string> paths = name.find('*') == name.npos
                                                 ? std::vector{cat(folder, '/', name)}
                                                 : matching_paths(folder, name);
      if (!paths.empty() && access(paths[0].c_str(), R_OK) == 0) candidates.push_back(paths[0]);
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
  std::string text(message);
  if (const std::size_t at = text.rfind("{}"); at != text.npos)
    text.replace(at, 2, join(reasons, "; "));
  throw DeviceError(text);
}

void* SharedLibrary::find(const std::string& symbol) const {
  return dlsym(handle_, symbol.c_str());
}

SharedLibrary::Address SharedLibrary::operator[](const std::string& symbol) const {
  void* address = find(symbol);
  if (!address) fail<DeviceError>(path_, " lacks ", symbol, "; it may be too old");
  return {address};
}

}  // namespace tindra
