// What mpirun or srun has told this process through its environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tindra::distributed {

struct Launcher {
  int size = 0;                        // 0 if it does not say.
  std::vector<std::string> libraries;  // Those that may belong to it, the likeliest first.
};

// Nothing if no launcher started this process.
std::optional<Launcher> find_launcher();

}  // namespace tindra::distributed
