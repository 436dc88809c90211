#include "backends/gpu/cuda/nccl.h"

#include <bit>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>
#include <thread>

#include "core/shared_library.h"
#include "core/system.h"
#include "core/text.h"
#include "device/sums.h"
#include "distributed/world.h"

namespace tindra::gpu::cuda {
namespace {

using backend::Address;

TINDRA_NCCL_CONSTANTS(TINDRA_CONSTANT)

constexpr std::string_view kStartOfNccl = "the start of NCCL";
// NCCL logs to stdout, which only rank 0 keeps.
constexpr std::string_view kHowToLog = "NCCL_DEBUG=WARN NCCL_DEBUG_FILE=nccl.%h.%p.log tells more";

NcclApi load_nccl() {
  // Older ones cannot mix recorded sums with others.
  constexpr int kOldest = 21400;
  // NCCL would register a recorded sum's memory until its graph is destroyed, but recordings
  // outlive memory that is freed and allocated again at the same address.
  setenv("NCCL_GRAPH_REGISTER", "0", 0);
  NcclApi nccl{};
  try {
    const SharedLibrary library({"libnccl.so.2"});
    nccl.get_version = library["ncclGetVersion"];
    nccl.get_unique_id = library["ncclGetUniqueId"];
    nccl.join = library["ncclCommInitRank"];
    nccl.all_reduce = library["ncclAllReduce"];
    nccl.get_later_error = library["ncclCommGetAsyncError"];
    nccl.describe = library["ncclGetErrorString"];
    if (int version = 0; nccl.get_version(&version) != ncclSuccess || version < kOldest)
      fail<DeviceError>(library.path(), " is older than 2.14");
  } catch (const DeviceError& error) {
    fail<DeviceError>("install it with `pip install nvidia-nccl-cu12` (", error.what(), ")");
  }
  return nccl;
}

// Its communicator is never destroyed, as that would wait for every graph that was recorded with
// it.
class NcclSums final : public backend::Sums {
 public:
  explicit NcclSums(const streams::Stream& stream)
      : nccl_(load_nccl()), stream_(stream), calls_(stream.calls()) {
    stream.enter();
    calls_.check(calls_.create_stream(&own_stream_, streams::kNonBlockingStream),
                 "create a stream");
  }

  [[nodiscard]] NcclApi::Id new_id() const {
    NcclApi::Id id{};
    check(nccl_.get_unique_id(&id));
    return id;
  }

  void join(const NcclApi::Id& id, const distributed::World& world) {
    stream_.enter();
    check(nccl_.join(&ranks_, world.size(), id, world.rank()));
  }

  // When a link breaks, NCCL's kernels spin for ever, and it tells only those who ask.
  void stop_all_if_it_fails(distributed::World& world) const {
    if (world.size() == 1) return;
    std::thread([nccl = nccl_, ranks = ranks_, &world] {
      for (int status = ncclSuccess; !world.is_leaving();) {
        if (status != ncclSuccess && status != ncclInProgress) {
          notify_of_this_rank(cat("NCCL broke off, as when a link is lost: ", nccl.describe(status),
                                  "; ", kHowToLog));
          return world.leave(1);
        }
        // The pause after a failure lets the launcher name a rank that was killed.
        nccl.get_later_error(ranks, &status);
        std::this_thread::sleep_for(std::chrono::seconds(1));
      }
    }).detach();
  }

  [[nodiscard]] bool waits() const override { return false; }

  void start(Address vector, const ir::Type& type) override {
    const int element = type.dtype == DType::Float32   ? ncclFloat32
                        : type.dtype == DType::Float64 ? ncclFloat64
                        : type.dtype == DType::Int32   ? ncclInt32
                                                       : ncclInt64;
    start(vector, type.size(), element, ncclSum);
  }

  void await(Address vector, const ir::Type& /*type*/) override {
    follow(stream_.enter(), ends_.extract(streams::device_pointer(vector)).mapped());
  }

  void share_fault(Address fault) override {
    start(fault, 1, ncclInt32, ncclMax);
    await(fault, {});
  }

 private:
  void check(int status) const {
    if (status != ncclSuccess)
      fail<DeviceError>("NCCL failed: ", nccl_.describe(status), "; ", kHowToLog);
  }

  streams::Handle mark(streams::Handle stream) {
    if (spare_marks_.empty()) {
      calls_.check(calls_.create_event(&spare_marks_.emplace_back(), streams::kUntimedEvent),
                   "create an event");
    }
    streams::Handle event = spare_marks_.back();
    spare_marks_.pop_back();
    calls_.check(calls_.record_event(event, stream), "record an event");
    return event;
  }

  void follow(streams::Handle stream, streams::Handle event) {
    calls_.check(calls_.follow_event(stream, event, 0), "order two streams");
    spare_marks_.push_back(event);
  }

  void start(Address vector, std::size_t count, int element, int op) {
    follow(own_stream_, mark(stream_.enter()));
    const streams::Pointer at = streams::device_pointer(vector);
    void* const data = std::bit_cast<void*>(at);
    check(nccl_.all_reduce(data, data, count, element, op, ranks_, own_stream_));
    ends_[at] = mark(own_stream_);
  }

  NcclApi nccl_;
  const streams::Stream& stream_;
  const streams::Calls& calls_;
  streams::Handle own_stream_ = nullptr, ranks_ = nullptr;
  std::map<streams::Pointer, streams::Handle> ends_;  // Of the sums that are not yet awaited.
  std::vector<streams::Handle> spare_marks_;
};

// Links that corrupt data do exist, and a model would train on through them in silence.
void add_known_numbers(backend::Sums& sums, backend::Queue& queue,
                       const distributed::World& world) {
  const ir::Type type{DType::Int64, {1 << 18}};
  const auto release = [&](void* base) { queue.release(base); };
  const std::unique_ptr<void, decltype(release)> memory(queue.allocate(type.bytes()), release);
  if (!memory) fail<MemoryError>("the card has no free memory");
  const Address vector{memory.get(), 0};
  const int64_t ranks = world.size();
  std::vector<int64_t> numbers(type.size());
  std::iota(numbers.begin(), numbers.end(), world.rank());
  queue.upload(vector, numbers.data(), type.bytes());
  sums.start(vector, type);
  sums.await(vector, type);
  queue.download(numbers.data(), vector, type.bytes());
  for (int64_t i = 0; i < type.size(); ++i) {
    if (numbers[i] != i * ranks + ranks * (ranks - 1) / 2) fail<DeviceError>("it gave a wrong sum");
  }
}

// Throws on every rank if `work` does on any. But a rank that waits inside NCCL cannot be called
// back. If that is for one that has failed, all stop; on a dead link, the user is told.
void on_every_rank(distributed::World& world, FunctionRef<void()> work) {
  constexpr std::string_view kWayOut = ". TINDRA_COLLECTIVES=mpi does without NCCL";
  std::string error;
  try {
    with_watchdog(work, std::chrono::minutes(1), [&] {
      notify_of_this_rank(cat("NCCL has not started after a minute; ", kHowToLog, kWayOut));
    });
  } catch (const Error& failure) {
    error = cat("on rank ", world.rank(), ", ", failure.what());
  }
  std::vector<std::string> errors;
  with_watchdog([&] { errors = world.gather(kStartOfNccl, error); }, std::chrono::seconds(10),
                [&] {
                  if (error.empty()) return;
                  notify_of_this_rank(cat(error, ". The other ranks still wait for NCCL", kWayOut));
                  world.leave(1);
                });
  for (const std::string& each : errors) {
    if (!each.empty()) throw DeviceError(each);
  }
}

}  // namespace

std::unique_ptr<backend::Sums> start_nccl(backend::Queue& queue, const streams::Stream& stream,
                                          const std::string& card) {
  const std::string choice = environment_variable("TINDRA_COLLECTIVES");
  if (!choice.empty() && choice != "mpi" && choice != "nccl")
    fail("TINDRA_COLLECTIVES is '", choice, "', expected 'nccl', 'mpi' or nothing");
  if (choice == "mpi") return nullptr;
  distributed::World& world = *distributed::process_world();
  try {
    // NCCL lets ranks share a card only if it is told that they are on different machines.
    const std::vector<std::string> cards =
        world.gather(kStartOfNccl, card + environment_variable("NCCL_HOSTID"));
    if (std::set(cards.begin(), cards.end()).size() < cards.size())
      fail<DeviceError>("two ranks have the same GPU");
    std::unique_ptr<NcclSums> sums;
    NcclApi::Id id{};
    on_every_rank(world, [&] {
      sums = std::make_unique<NcclSums>(stream);
      if (world.rank() == 0) id = sums->new_id();
    });
    world.broadcast(kStartOfNccl, &id, sizeof id, 0);
    on_every_rank(world, [&] { sums->join(id, world); });
    on_every_rank(world, [&] { add_known_numbers(*sums, queue, world); });
    sums->stop_all_if_it_fails(world);
    world.note_sums_on_device();
    notify_once("the ranks add their arrays through NCCL");
    return sums;
  } catch (const DeviceError& error) {
    if (choice == "nccl") fail<DeviceError>("NCCL cannot be used: ", error.what());
    notify_once(
        cat("the ranks' arrays pass through the host, which is slower, since NCCL cannot "
            "be used: ",
            error.what()));
    return nullptr;
  }
}

}  // namespace tindra::gpu::cuda
