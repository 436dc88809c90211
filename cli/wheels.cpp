#include "wheels.h"

#include <glob.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::cli {
namespace {

// CMake copies these from python/tindra/library_folders.txt.
constexpr std::array kFolders{TINDRA_WHEEL_FOLDERS};

// Where packages lie, from the parent of bin/. The last is the layout of `pip install --target`.
constexpr std::array kSites{"/lib*/python3*/*-packages/", "/"};

std::string escaped_for_glob(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace

std::string own_executable() {
  std::array<char, PATH_MAX> path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : "";
}

void find_wheels() {
  const std::string command = own_executable();
  const std::string folder = command.substr(0, command.rfind('/'));
  if (!folder.ends_with("/bin")) return;
  const std::string prefix = escaped_for_glob(folder.substr(0, folder.rfind('/')));
  for (const char* site : kSites) {
    glob_t found{};
    glob(cat(prefix, site).c_str(), 0, nullptr, &found);
    for (std::size_t i = 0; i < found.gl_pathc; ++i) {
      for (const char* libraries : kFolders) {
        const std::string path = cat(found.gl_pathv[i], libraries);
        if (access(path.c_str(), X_OK) == 0) add_library_folder(path);
      }
    }
    globfree(&found);
  }
}

}  // namespace tindra::cli
