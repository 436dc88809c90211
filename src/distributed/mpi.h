// An MPI library, loaded at run time. Open MPI and the MPICH family have different binary
// interfaces, and this hides which one it is.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tindra/dtype.h"

namespace tindra::distributed {

// Calls may come from any thread, but never two at once. A failure throws DeviceError.
class Mpi {
 public:
  // An operation that has been started.
  using Request = std::uintptr_t;

  virtual ~Mpi() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  // Such as "Open MPI".
  [[nodiscard]] virtual std::string name() const = 0;

  // In place, of float32, float64, int32 or int64.
  virtual Request start_sum(void* data, int count, DType dtype) = 0;
  virtual Request start_broadcast(void* data, int bytes, int root) = 0;
  virtual Request start_gather(const void* own, int bytes, void* all) = 0;
  // An empty message, which is done only once that rank has called `answer_pings`.
  virtual Request start_ping(int to) = 0;
  virtual void answer_pings() = 0;
  // Moves every operation on. Once it has returned true, it keeps doing so.
  virtual bool is_done(Request& request) = 0;

  // Whether another part of the program, such as mpi4py, has shut the library down.
  [[nodiscard]] virtual bool has_ended() const = 0;
  virtual void end() = 0;
  // Has the launcher stop every rank.
  virtual void abort(int status) = 0;
};

// Loads the first of `libraries` that is found, and joins the other ranks.
std::unique_ptr<Mpi> start_mpi(const std::vector<std::string>& libraries);

}  // namespace tindra::distributed
