// The libraries that pip installs beside the command: OpenBLAS, NVIDIA's and HDF5.
#include "environment.h"

#include <unistd.h>

#include <array>
#include <filesystem>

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
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

void find_wheels() {
  const std::filesystem::path folder = std::filesystem::path(own_executable()).parent_path();
  if (folder.filename() != "bin") return;
  for (const char* pattern : kSites) {
    for (const std::string& site : matching_paths(folder.parent_path(), pattern)) {
      for (const char* libraries : kFolders) {
        if (access((site + libraries).c_str(), X_OK) == 0) add_library_folder(site + libraries);
      }
    }
  }
}

}  // namespace tindra::cli
