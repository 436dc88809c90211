#include "distributed/mpi.h"

#include <array>
#include <bit>
#include <cstring>

#include "core/shared_library.h"
#include "core/text.h"

namespace tindra::distributed {
namespace {

// The constants of one binary interface. Its handles of every kind are `int` or are pointers.
template <class Handle>
struct Abi {
  const char* name;
  Handle world, errors_return, sum, byte, float32, float64, int32, int64;
  std::intptr_t in_place, no_status;
  int any_source;
};

constexpr Abi<int> kMpich{.name = "MPICH",
                          .world = 0x44000000,
                          .errors_return = 0x54000001,
                          .sum = 0x58000003,
                          .byte = 0x4c00010d,
                          .float32 = 0x4c00040a,
                          .float64 = 0x4c00080b,
                          .int32 = 0x4c000439,
                          .int64 = 0x4c00083a,
                          .in_place = -1,
                          .no_status = 1,
                          .any_source = -2};

Abi<void*> open_mpi(const SharedLibrary& library) {
  const auto object = [&](const char* name) { return library[cat("ompi_mpi_", name)].pointer; };
  return {.name = "Open MPI",
          .world = object("comm_world"),
          .errors_return = object("errors_return"),
          .sum = object("op_sum"),
          .byte = object("byte"),
          .float32 = object("float"),
          .float64 = object("double"),
          .int32 = object("int32_t"),
          .int64 = object("int64_t"),
          .in_place = 1,
          .no_status = 0,
          .any_source = -1};
}

void* as_pointer(std::intptr_t marker) { return std::bit_cast<void*>(marker); }

template <class Handle>
class LoadedMpi final : public Mpi {
 public:
  LoadedMpi(const SharedLibrary& library, const Abi<Handle>& abi) : library_(library), abi_(abi) {
    constexpr int kOneThreadAtATime = 2;
    int was_started = 0, provided = 0;
    call("MPI_Initialized", &was_started);
    is_ours_ = was_started == 0;
    if (is_ours_) {
      call("MPI_Init_thread", static_cast<int*>(nullptr), static_cast<char***>(nullptr),
           kOneThreadAtATime, &provided);
    }
    // Our messages then never meet those of the user's own calls.
    call("MPI_Comm_dup", abi.world, &ranks_);
    call("MPI_Comm_set_errhandler", ranks_, abi.errors_return);
    call("MPI_Comm_rank", ranks_, &rank_);
    call("MPI_Comm_size", ranks_, &size_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] std::string name() const override { return abi_.name; }

  Request start_sum(void* data, int count, DType dtype) override {
    const Handle type = dtype == DType::Float32   ? abi_.float32
                        : dtype == DType::Float64 ? abi_.float64
                        : dtype == DType::Int32   ? abi_.int32
                                                  : abi_.int64;
    return start("MPI_Iallreduce", all_reduce_, as_pointer(abi_.in_place), data, count, type,
                 abi_.sum);
  }
  Request start_broadcast(void* data, int bytes, int root) override {
    return start("MPI_Ibcast", broadcast_, data, bytes, abi_.byte, root);
  }
  Request start_gather(const void* own, int bytes, void* all) override {
    return start("MPI_Iallgather", all_gather_, own, bytes, abi_.byte, all, bytes, abi_.byte);
  }

  Request start_ping(int to) override {
    Handle request{};
    call("MPI_Issend", nothing(), 0, abi_.byte, to, kPing, ranks_, &request);
    return to_request(request);
  }
  void answer_pings() override {
    for (int found = 0;;) {
      call("MPI_Iprobe", abi_.any_source, kPing, ranks_, &found, as_pointer(abi_.no_status));
      if (found == 0) return;
      call("MPI_Recv", nothing(), 0, abi_.byte, abi_.any_source, kPing, ranks_,
           as_pointer(abi_.no_status));
    }
  }

  bool is_done(Request& request) override {
    Handle handle{};
    std::memcpy(static_cast<void*>(&handle), &request, sizeof handle);
    int done = 0;
    check(test_(&handle, &done, as_pointer(abi_.no_status)), "MPI_Test");
    request = to_request(handle);
    return done != 0;
  }

  [[nodiscard]] bool has_ended() const override {
    int ended = 0;
    call("MPI_Finalized", &ended);
    return ended != 0;
  }
  void end() override {
    if (is_ours_) call("MPI_Finalize");
  }
  void abort(int status) override { call("MPI_Abort", abi_.world, status); }

 private:
  static constexpr int kPing = 0;  // Its tag.

  static void* nothing() { return nullptr; }

  static Request to_request(Handle handle) {
    Request request = 0;
    std::memcpy(&request, static_cast<const void*>(&handle), sizeof handle);
    return request;
  }

  void check(int status, const char* function) const {
    if (status == 0) return;
    std::array<char, 1024> text{};
    int length = 0;
    library_.call("MPI_Error_string", status, text.data(), &length);
    fail<DeviceError>(function, " failed, so another rank may have died: ", text.data());
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    check(library_.call(name, arguments...), name);
  }

  template <class Function, class... Arguments>
  Request start(const char* name, Function function, Arguments... arguments) {
    Handle request{};
    check(function(arguments..., ranks_, &request), name);
    return to_request(request);
  }

  SharedLibrary library_;
  Abi<Handle> abi_;
  int (*all_reduce_)(const void*, void*, int, Handle, Handle, Handle,
                     Handle*) = library_["MPI_Iallreduce"];
  int (*broadcast_)(void*, int, Handle, int, Handle, Handle*) = library_["MPI_Ibcast"];
  int (*all_gather_)(const void*, int, Handle, void*, int, Handle, Handle,
                     Handle*) = library_["MPI_Iallgather"];
  int (*test_)(Handle*, int*, void*) = library_["MPI_Test"];
  Handle ranks_{};
  int rank_ = 0, size_ = 1;
  bool is_ours_ = false;
};

}  // namespace

std::unique_ptr<Mpi> start_mpi(const std::vector<std::string>& libraries) {
  const SharedLibrary library(
      libraries,
      "TINDRA_DISTRIBUTE needs the MPI library that belongs to the launcher. Install Open MPI "
      "(apt install openmpi-bin) or MPICH (apt install mpich), or give the library's path in "
      "TINDRA_MPI_LIBRARY: {}");
  if (library.find("ompi_mpi_comm_world"))
    return std::make_unique<LoadedMpi<void*>>(library, open_mpi(library));
  // With any other interface, MPICH's numbers would be taken for pointers.
  if (!library.find("MPIR_Dup_fn")) {
    fail<DeviceError>(library.path(),
                      " is neither Open MPI nor a library with MPICH's binary interface");
  }
  return std::make_unique<LoadedMpi<int>>(library, kMpich);
}

}  // namespace tindra::distributed
