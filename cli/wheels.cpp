// The libraries that pip installs beside the command: OpenBLAS, NVIDIA's and HDF5.
#include "environment.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "core/shared_library.h"
#include "core/system.h"

namespace tindra::cli {
namespace {

// CMake copies these from python/tindra/library_folders.txt.
constexpr std::array kFolders{TINDRA_WHEEL_FOLDERS};

// Where packages lie, from the parent of bin/. The last is the layout of `pip install --target`.
constexpr std::array kSites{"lib*/python3*/*-packages/", ""};

}  // namespace

std::string own_executable() {
  std::array<char, PATH_MAX> path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "";
}

void find_wheels() {
  const std::string command = own_executable();
  const std::string folder = command.substr(0, command.rfind('/'));
  if (!folder.ends_with("/bin")) return;
  for (const char* pattern : kSites) {
    for (const std::string& site : matching_paths(folder.substr(0, folder.rfind('/')), pattern)) {
      for (const char* libraries : kFolders) {
        if (access((site + libraries).c_str(), X_OK) == 0) add_library_folder(site + libraries);
      }
    }
  }
}

}  // namespace tindra::cli
