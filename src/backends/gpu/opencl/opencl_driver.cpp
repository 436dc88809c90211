// Any OpenCL 1.2 device.
#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "backends/gpu/driver.h"
#include "backends/gpu/opencl/devices.h"
#include "backends/gpu/opencl/programs.h"
#include "backends/gpu/opencl/timer.h"
#include "core/interrupts.h"
#include "core/text.h"

namespace tindra::gpu {
namespace opencl {
namespace {

using backend::Address;

Owned create_context(const DeviceInfo& info) {
  require_usable_drivers();
  const std::array<std::intptr_t, 3> properties{kContextPlatform,
                                                reinterpret_cast<std::intptr_t>(info.platform), 0};
  return create("open the device", api().clReleaseContext, api().clCreateContext, properties.data(),
                1, &info.device, nullptr, nullptr);
}

// The last argument of a kernel on llvmpipe; see CHECK_LOOPS in the prelude.
struct LoopCheck {
  std::uint32_t passes = 4;
  std::uint32_t was_cut_short = 0;
};

class OpenClDriver final : public Driver {
 public:
  explicit OpenClDriver(DeviceInfo info)
      : info_(std::move(info)),
        context_(create_context(info_)),
        queue_(create_queue(0)),
        programs_(info_, context_.get()) {
    if (!info_.is_llvmpipe) return;
    LoopCheck clear;
    loop_check_ = create("open the device", cl_.clReleaseMemObject, cl_.clCreateBuffer,
                         context_.get(), kMemReadWrite | kMemCopyHost, sizeof clear, &clear);
  }

  ~OpenClDriver() override {
    if (drivers_are_usable()) {
      cl_.clFinish(queue_.get());
    } else {
      // The driver may still be reading these.
      for (Upload& upload : uploads_) std::ignore = upload.data.release();
    }
  }
  OpenClDriver(const OpenClDriver&) = delete;
  OpenClDriver& operator=(const OpenClDriver&) = delete;

  void* allocate(std::int64_t bytes) override {
    require_usable_drivers();
    bytes = std::max<std::int64_t>(bytes, 1);
    // Drivers promise more memory than they have, and fail later, so count it here.
    if (bytes > info_.properties.largest_buffer || bytes > info_.properties.memory - allocated_)
      return nullptr;
    Handle buffer = try_allocate(bytes);
    if (!buffer) {
      // Released buffers stay until the work that uses them has ended.
      synchronize();
      buffer = try_allocate(bytes);
    }
    if (buffer) allocated_ += bytes;
    return buffer;
  }

  void release(void* base) override {
    if (!base || !drivers_are_usable()) return;
    allocated_ -= static_cast<std::int64_t>(query<size_t>(cl_.clGetMemObjectInfo, base, kMemSize));
    cl_.clReleaseMemObject(base);
  }

  void upload(Address to, const void* from, std::int64_t bytes) override {
    require_usable_drivers();
    for (std::int64_t done = 0; done < bytes; done += kUploadPart) {
      const std::int64_t part = std::min(bytes - done, kUploadPart);
      drop_finished_uploads();
      Upload upload{std::make_unique_for_overwrite<char[]>(part), part, nullptr};
      std::copy_n(static_cast<const char*>(from) + done, part, upload.data.get());
      Handle event = nullptr;
      check(cl_.clEnqueueWriteBuffer(queue_.get(), to.base, 0, to.offset + done, part,
                                     upload.data.get(), 0, nullptr, &event),
            "upload");
      upload.event = own_event(event);
      uploads_.push_back(std::move(upload));
      uploading_bytes_ += part;
      queued();
    }
  }

  void download(void* to, Address from, std::int64_t bytes) override {
    synchronize();
    require_whole_loops();
    if (bytes == 0) return;
    check(cl_.clEnqueueReadBuffer(queue_.get(), from.base, 1, from.offset, bytes, to, 0, nullptr,
                                  nullptr),
          "download");
  }

  void copy(Address to, Address from, std::int64_t bytes) override {
    require_usable_drivers();
    if (bytes == 0 || to == from) return;
    timer_.command([&](Handle* event) {
      check(cl_.clEnqueueCopyBuffer(queue_.get(), from.base, to.base, from.offset, to.offset, bytes,
                                    0, nullptr, event),
            "copy");
    });
    queued();
  }

  void synchronize() override {
    wait_for(mark());
    commands_ = 0;
    drop_finished_uploads();
  }

  void throttle() override {
    const Owned previous = std::exchange(mark_, mark());
    if (previous) wait_for(previous);
  }

  std::unique_ptr<backend::Watch> watch(Address from, std::int64_t bytes) override {
    return std::make_unique<QueuedReads>(*this, from, bytes);
  }

  void time(int row, FunctionRef<void()> work) override {
    // Only a new queue can take times, and one that does may slow every command.
    if (!queue_takes_times_) {
      synchronize();
      queue_ = create_queue(kQueueProfiles);
      queue_takes_times_ = true;
    }
    timer_.time(row, work);
  }
  void collect_times() override { timer_.collect(); }

  [[nodiscard]] const backend::DeviceProperties& properties() const override {
    return info_.properties;
  }
  [[nodiscard]] Language language() const override { return Language::OpenCl; }
  [[nodiscard]] std::string compiler_identity() const override {
    return cat("opencl\n", info_.versions, '\n', info_.build_options);
  }
  // The common drivers hold one lock while they compile.
  [[nodiscard]] int parallel_compiles() const override { return 1; }
  std::string compile(const std::string& source) override { return programs_.compile(source); }
  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names) override {
    return programs_.load(binary, names);
  }

  std::unique_ptr<Launcher> launcher(FunctionHandle function, const Grid& grid,
                                     std::vector<std::uint32_t> words) override {
    require_usable_drivers();
    const Kernel& kernel = *static_cast<const Kernel*>(function);
    const auto limit = query<size_t>(cl_.clGetKernelWorkGroupInfo, kernel.handle.get(),
                                     info_.device, kKernelGroupSize);
    const size_t most = info_.understates_blocks ? info_.properties.max_block_threads : limit;
    if (std::cmp_greater(grid.threads, most)) {
      fail<DeviceError>("kernel ", kernel.name, " needs ", grid.threads,
                        " threads in a block, but ", properties().name, " can give it ", most);
    }
    Owned buffer = create("store a kernel's arguments", cl_.clReleaseMemObject, cl_.clCreateBuffer,
                          context_.get(), kMemReadOnly | kMemCopyHost,
                          words.size() * sizeof words[0], words.data());
    return std::make_unique<KernelLauncher>(*this, kernel, grid.blocks, grid.threads,
                                            std::move(buffer));
  }

 private:
  [[nodiscard]] Owned create_queue(Bits properties) const {
    return create("create a queue", cl_.clReleaseCommandQueue, cl_.clCreateCommandQueue,
                  context_.get(), info_.device, properties);
  }

  // It is never cleared, as any array may since have been computed from a wrong one.
  void require_whole_loops() const {
    if (!loop_check_) return;
    LoopCheck found;
    check(cl_.clEnqueueReadBuffer(queue_.get(), loop_check_.get(), 1, 0, sizeof found, &found, 0,
                                  nullptr, nullptr),
          "download");
    if (found.was_cut_short != 0) {
      fail<DeviceError>("an operation was too large for ", properties().name,
                        ": Mesa's llvmpipe ends a thread's loops after 65,535 iterations. Its ",
                        "arrays may now be wrong, so this process can read none of them; use the ",
                        "device 'cpu'");
    }
  }

  class KernelLauncher final : public Launcher {
   public:
    KernelLauncher(OpenClDriver& driver, const Kernel& kernel, size_t blocks, size_t threads,
                   Owned words)
        : driver_(driver),
          kernel_(kernel),
          items_(blocks * threads),
          threads_(threads),
          words_(std::move(words)) {}

    void launch(std::span<const Address> buffers) override {
      require_usable_drivers();
      if (items_ == 0) return;
      // Launchers share a kernel, and its arguments with it.
      unsigned index = 0;
      for (const Address& buffer : buffers) {
        set_argument(index++, buffer.base);
        set_argument(index++, buffer.offset);
      }
      set_argument(index, words_.get());
      if (driver_.loop_check_) set_argument(index + 1, driver_.loop_check_.get());
      driver_.timer_.command([&](Handle* event) {
        check_launch(driver_.cl_.clEnqueueNDRangeKernel(driver_.queue_.get(), kernel_.handle.get(),
                                                        1, nullptr, &items_, &threads_, 0, nullptr,
                                                        event));
      });
      driver_.queued();
      if (driver_.info_.compiles_at_launch && !std::exchange(has_run_, true)) driver_.synchronize();
    }

   private:
    template <class T>
    void set_argument(unsigned index, T value) const {
      check_launch(driver_.cl_.clSetKernelArg(kernel_.handle.get(), index, sizeof value, &value));
    }

    void check_launch(int status) const {
      if (status == kSuccess) return;
      check(status, cat("launch kernel ", kernel_.name, " with ", threads_, " threads in a block"));
    }

    OpenClDriver& driver_;
    const Kernel& kernel_;
    size_t items_, threads_;
    Owned words_;
    bool has_run_ = false;
  };

  class QueuedReads final : public backend::Watch {
   public:
    QueuedReads(OpenClDriver& driver, Address from, std::int64_t bytes)
        : driver_(driver), from_(from), newer_(bytes), older_(bytes) {}
    // The driver may still be writing the last copy.
    ~QueuedReads() override {
      if (drivers_are_usable()) driver_.cl_.clFinish(driver_.queue_.get());
    }
    QueuedReads(const QueuedReads&) = delete;
    QueuedReads& operator=(const QueuedReads&) = delete;

    bool look(void* to) override {
      require_usable_drivers();
      newer_.swap(older_);
      Handle queue = driver_.queue_.get(), event = nullptr;
      check(driver_.cl_.clEnqueueReadBuffer(queue, from_.base, 0, from_.offset, newer_.size(),
                                            newer_.data(), 0, nullptr, &event),
            "download");
      const Owned previous = std::exchange(arrival_, driver_.own_event(event));
      check(driver_.cl_.clFlush(queue), "start queued work");
      if (!previous) return false;
      driver_.wait_for(previous);
      driver_.require_whole_loops();
      std::ranges::copy(older_, static_cast<char*>(to));
      return true;
    }

   private:
    OpenClDriver& driver_;
    Address from_;
    std::vector<char> newer_, older_;
    Owned arrival_;
  };

  // A copy of the caller's data, which the driver reads until `event`.
  struct Upload {
    std::unique_ptr<char[]> data;
    std::int64_t bytes;
    Owned event;
  };
  static constexpr std::int64_t kUploadPart = std::int64_t{16} << 20;
  static constexpr std::int64_t kMostUploading = 4 * kUploadPart;

  [[nodiscard]] Owned own_event(Handle event) const { return {event, Release{cl_.clReleaseEvent}}; }

  // An event that follows all queued work, which is started.
  [[nodiscard]] Owned mark() const {
    require_usable_drivers();
    Handle event = nullptr;
    check(cl_.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event), "mark the queue");
    Owned owned = own_event(event);
    check(cl_.clFlush(queue_.get()), "start queued work");
    return owned;
  }

  // The driver's own wait cannot be interrupted, but it reports a failure.
  void wait_for(const Owned& event) const {
    Handle handle = event.get();
    check(cl_.clFlush(queue_.get()), "start queued work");
    wait_until([&] { return query<int>(cl_.clGetEventInfo, handle, kEventStatus) <= kComplete; });
    check(cl_.clWaitForEvents(1, &handle), "finish queued work");
  }

  // Work starts only when flushed, and a flush costs as much as a launch. So flush the first
  // command after a wait, when the device is idle, and then every few.
  void queued() {
    if (commands_++ % 8 == 0) check(cl_.clFlush(queue_.get()), "start queued work");
    // Some drivers queue without limit.
    if (commands_ % 1024 == 0) throttle();
  }

  void drop_finished_uploads() {
    while (!uploads_.empty()) {
      const Upload& oldest = uploads_.front();
      if (uploading_bytes_ >= kMostUploading) {
        wait_for(oldest.event);
      } else if (query<int>(cl_.clGetEventInfo, oldest.event.get(), kEventStatus) > kComplete) {
        return;
      }
      uploading_bytes_ -= oldest.bytes;
      uploads_.pop_front();
    }
  }

  Handle try_allocate(std::int64_t bytes) {
    int status = kSuccess;
    Handle buffer = cl_.clCreateBuffer(context_.get(), kMemReadWrite, bytes, nullptr, &status);
    Owned owner(buffer, Release{cl_.clReleaseMemObject});
    // Most drivers allocate at first use. This is one, so that a failure comes now.
    if (status == kSuccess) {
      status = cl_.clEnqueueMigrateMemObjects(queue_.get(), 1, &buffer, kMigrateUndefined, 0,
                                              nullptr, nullptr);
    }
    for (const int refusal :
         {kAllocationFailure, kOutOfResources, kOutOfHostMemory, kInvalidBufferSize}) {
      if (status == refusal) return nullptr;
    }
    check(status, "allocate memory");
    return owner.release();
  }

  const Api& cl_ = api();
  DeviceInfo info_;
  Owned context_;
  Owned queue_;
  bool queue_takes_times_ = false;
  Programs programs_;
  Owned loop_check_;
  std::int64_t allocated_ = 0;
  std::int64_t commands_ = 0;
  std::deque<Upload> uploads_;
  std::int64_t uploading_bytes_ = 0;
  Owned mark_;
  Timer timer_;
};

std::vector<Candidate> candidates() {
  std::vector<Candidate> found;
  for (const DeviceInfo& info : devices()) found.push_back(info.candidate);
  return found;
}

std::unique_ptr<Driver> open(int number) {
  return std::make_unique<OpenClDriver>(devices().at(number));
}

}  // namespace
}  // namespace opencl

// Only devices that have a compiler are listed.
const DriverKind kOpenClKind{"opencl", opencl::candidates, [](int) { return std::string(); },
                             opencl::about, opencl::open};

}  // namespace tindra::gpu
