#include <pthread.h>

#include <new>

#include "array/access.h"
#include "array/contexts.h"
#include "array/device_choice.h"
#include "backends/cpu/device.h"
#include "backends/gpu/device.h"
#include "core/text.h"

namespace tindra {
namespace {

// Never freed: arrays may outlive every static, and drivers may be gone by then.
std::vector<runtime::Context*>& contexts() {
  static auto* all = new std::vector<runtime::Context*>{new runtime::Context(cpu::make_device())};
  return *all;
}

int open_device(const std::string& name) {
  const auto lock = lock_engine();
  std::vector<runtime::Context*>& all = contexts();
  for (int id = 0; id < std::ssize(all); ++id) {
    if (all[id]->device().facts().name == name) return id;
  }
  all.push_back(new runtime::Context(gpu::make_device(open_driver(name))));
  return static_cast<int>(all.size()) - 1;
}

int default_device() {
  const auto lock = lock_engine();
  static int id = ir::kAnywhere;
  if (id == ir::kAnywhere) {
    id = open_device(default_device_name());
    const backend::Facts& facts = context_of(id).device().facts();
    notify_once(cat("using ", facts.name, " (", facts.description, ")"));
  }
  return id;
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_engine() {
  static std::recursive_mutex mutex;
  // A fork waits for other threads' work. The child's thread is not the lock's owner, so the child
  // gets a new lock.
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { new (&mutex) std::recursive_mutex; });
  return std::unique_lock(mutex);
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

Device::Device(std::string_view name) : id_(open_device(resolve_device_name(name))) {}

std::string Device::name() const { return context_of(id_).device().facts().name; }
std::string Device::description() const { return context_of(id_).device().facts().description; }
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
