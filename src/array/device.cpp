#include <pthread.h>

#include <new>

#include "array/access.h"
#include "array/contexts.h"
#include "array/device_choice.h"
#include "array/self_check.h"
#include "backends/cpu/device.h"
#include "backends/gpu/driver_kinds.h"
#include "core/interrupts.h"
#include "core/text.h"
#include "distributed/world.h"
#include "runtime/check/checking.h"

namespace tindra {
namespace {

// Never freed: arrays may outlive every static, and drivers may be gone by then.
runtime::Context* new_context(std::unique_ptr<backend::Device> device) {
  const bool is_checked = runtime::check_mode() != runtime::CheckMode::Off;
  auto* context = new runtime::Context(std::move(device));
  if (is_checked) context->reference = cpu::make_device().release();
  return context;
}

std::vector<runtime::Context*>& contexts() {
  static auto* all = [] {
    distributed::process_world();  // The ranks on a machine divide its processors.
    return new std::vector{new_context(cpu::make_device())};
  }();
  return *all;
}

// `choose` gives a full name. A device that fails its self-check is refused, and it chooses again.
int find_or_open(FunctionRef<std::string()> choose) {
  for (;;) {
    const std::string name = choose();
    for (int id = 0; id < std::ssize(contexts()); ++id) {
      if (contexts()[id]->device().properties().name == name) return id;
    }
    std::unique_ptr<gpu::GpuDevice> device = gpu::make_device(open_driver(name));
    const std::string fault =
        health::self_check(*device, gpu::kind_of(name).about(gpu::number_of(name)));
    if (fault.empty()) return add_device(std::move(device));
    refuse_device(name, fault);
  }
}

// A driver takes long to start.
int open_device(FunctionRef<std::string()> choose) {
  const auto lock = lock_engine();
  int id = 0;
  without_host_lock([&] { id = find_or_open(choose); });
  return id;
}

int default_device() {
  const auto lock = lock_engine();
  static int id = ir::kAnywhere;
  if (id == ir::kAnywhere) {
    id = open_device([] { return default_device_name(); });
    const backend::DeviceProperties& properties = context_of(id).device().properties();
    notify_once(cat("using ", properties.name, " (", properties.description, ")"));
  }
  return id;
}

}  // namespace

std::unique_lock<std::recursive_timed_mutex> lock_engine() {
  static std::recursive_timed_mutex mutex;
  // A fork waits for other threads' work. The child's thread is not the lock's owner, so the child
  // gets a new lock.
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] {
        const Uninterrupted whole;
        lock_engine().release();
      },
      [] { mutex.unlock(); }, [] { new (&mutex) std::recursive_timed_mutex; });
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) {
    without_host_lock([&] {
      while (!lock.try_lock_for(std::chrono::milliseconds(20))) check_for_interrupt();
    });
  }
  await_abandoned_work();
  return lock;
}

int add_device(std::unique_ptr<backend::Device> device) {
  const auto lock = lock_engine();
  contexts().push_back(new_context(std::move(device)));
  return static_cast<int>(contexts().size()) - 1;
}

runtime::Context& context_of(int device) {
  const auto lock = lock_engine();
  return *contexts()[device];
}

runtime::Context& host_context() { return context_of(0); }

int resolve_placement(int placement) {
  if (placement == ir::kAnywhere) placement = ir::current_placement();
  return placement == ir::kAnywhere ? default_device() : placement;
}

Device::Device(std::string_view name)
    : id_(open_device([&] { return resolve_device_name(name); })) {}

std::string Device::name() const { return context_of(id_).device().properties().name; }
std::string Device::description() const {
  return context_of(id_).device().properties().description;
}
std::int64_t Device::memory() const { return context_of(id_).allocator().limit(); }

DeviceStatistics Device::statistics() const {
  const auto lock = lock_engine();
  return context_of(id_).statistics;
}

void Device::synchronize() const {
  const auto lock = lock_engine();
  context_of(id_).synchronize();
}

void Device::throttle() const {
  const auto lock = lock_engine();
  context_of(id_).queue().throttle();
}

Device current_device() { return detail::Access::device(resolve_placement(ir::kAnywhere)); }

std::vector<std::string> device_names() { return list_device_names(); }

DeviceScope::DeviceScope(Device device)
    : outer_(std::exchange(ir::current_placement(), detail::Access::id(device))) {}

DeviceScope::~DeviceScope() { ir::current_placement() = outer_; }

}  // namespace tindra
