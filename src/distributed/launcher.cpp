#include "distributed/launcher.h"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/vectors.h"

namespace tindra::distributed {

std::optional<Launcher> find_launcher() {
  const auto number = [](const char* text) {
    return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : 0;
  };
  const std::vector<std::string> open_mpi{"libmpi.so.40"};
  const std::vector<std::string> mpich{"libmpich.so.12", "libmpi.so.12", "libmpi_cray.so.12"};
  const char* slurm_size = std::getenv("SLURM_STEP_NUM_TASKS");
  Launcher launcher;
  if (const char* size = std::getenv("OMPI_COMM_WORLD_SIZE")) {
    launcher = {number(size), open_mpi};
  } else if (const char* pmi_size = std::getenv("PMI_SIZE")) {
    launcher = {number(pmi_size), slurm_size ? joined(mpich, open_mpi) : mpich};
  } else if (slurm_size || std::getenv("PMIX_RANK")) {
    launcher = {number(slurm_size), joined(open_mpi, mpich),
                std::getenv("PMIX_RANK") || std::getenv("PMI_RANK")};
  } else {
    return std::nullopt;
  }
  for (const char* name : {"SLURM_PROCID", "PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"}) {
    if (const char* rank = std::getenv(name)) launcher.rank = number(rank);
  }
  if (const char* path = std::getenv("TINDRA_MPI_LIBRARY"); path && *path)
    launcher.libraries = {path};
  return launcher;
}

void let_output_pass() { std::this_thread::sleep_for(std::chrono::milliseconds(700)); }

}  // namespace tindra::distributed
