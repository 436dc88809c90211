#include "backends/cpu/blas.h"

#include <semaphore.h>

#include <cerrno>
#include <cstdlib>
#include <optional>

#include "core/text.h"

namespace tindra::cpu {
namespace {

// Keeps OpenBLAS, which reads the variable as it loads, from starting threads of its own.
class SingleThreadSetting {
 public:
  SingleThreadSetting() {
    if (const char* value = std::getenv(kName)) before_ = value;
    setenv(kName, "1", 1);
  }
  ~SingleThreadSetting() { before_ ? setenv(kName, before_->c_str(), 1) : unsetenv(kName); }
  SingleThreadSetting(const SingleThreadSetting&) = delete;
  SingleThreadSetting& operator=(const SingleThreadSetting&) = delete;

 private:
  static constexpr const char* kName = "OPENBLAS_NUM_THREADS";
  std::optional<std::string> before_;
};

void* find(const SharedLibrary& library, const std::string& name) {
  void* symbol = library.find("scipy_" + name);
  return symbol ? symbol : library.find(name);
}

SharedLibrary load() {
  const SingleThreadSetting setting;
  try {
    SharedLibrary library({"libscipy_openblas.so", "libopenblas.so.0", "libopenblas.so"});
    // In case the process had loaded it already.
    if (void* set = find(library, "openblas_set_num_threads"))
      reinterpret_cast<void (*)(int)>(set)(1);
    return library;
  } catch (const DeviceError& error) {
    fail<DeviceError>(
        "OpenBLAS is missing: install scipy-openblas32 from PyPI or the system's "
        "OpenBLAS (",
        error.what(), ")");
  }
}

// The std::counting_semaphore of GCC's library can sleep through a release (its bug 104928).
sem_t* free_turns() {
  static sem_t turns;
  [[maybe_unused]] static const int status = sem_init(&turns, 0, 64);
  return &turns;
}

}  // namespace

BlasTurn::BlasTurn() {
  while (sem_wait(free_turns()) != 0 && errno == EINTR) {
  }
}
BlasTurn::~BlasTurn() { sem_post(free_turns()); }

const SharedLibrary& openblas() {
  static const SharedLibrary library = load();
  return library;
}

void* openblas_symbol(const std::string& name) { return find(openblas(), name); }

}  // namespace tindra::cpu
