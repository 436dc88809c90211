// The HIP runtime, for the stand-in. It has a card for each of PRETEND_TARGETS, is the release
// PRETEND_VERSION, and runs work on the host only when that is waited for. It is as strict as the
// strictest real release: a launch must be packed, and a graph must outlive its executable's runs.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr int kInvalid = 1;

using Work = std::vector<std::function<void()>>;
using Graph = std::shared_ptr<Work>;
using Kernel = std::size_t (*)(const char* packed, unsigned blocks, unsigned threads);

struct Stream {
  int device;
  Work queued;
  Graph captured;

  void finish() {
    for (const auto& work : std::exchange(queued, {})) work();
  }
};

struct Event {
  Stream* stream = nullptr;
  std::shared_ptr<double> seconds = std::make_shared<double>();
};

thread_local int current = 0;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "pretend HIP: %s\n", what);
  std::abort();
}

int queue(Stream* stream, std::function<void()> work) {
  require(stream->device == current, "a stream was used while another device was current");
  (stream->captured ? *stream->captured : stream->queued).push_back(std::move(work));
  return 0;
}

std::vector<std::string> targets() {
  std::istringstream words(std::getenv("PRETEND_TARGETS"));
  std::vector<std::string> all;
  for (std::string word; words >> word;) all.push_back(word);
  return all;
}

int version() { return std::stoi(std::getenv("PRETEND_VERSION")); }

int give_target(char* properties, std::size_t offset, int device) {
  const std::string name = targets().at(device) + ":sramecc+:xnack-";
  std::memcpy(properties + offset, name.c_str(), name.size() + 1);
  return 0;
}

}  // namespace

extern "C" {

int hipInit() { return targets().empty() ? 100 : 0; }
int hipRuntimeGetVersion(int* number) { return *number = version(), 0; }
const char* hipGetErrorName() { return "hipErrorInvalidValue"; }
int hipGetDeviceCount(int* count) { return *count = static_cast<int>(targets().size()), 0; }
int hipDeviceGetName(char* name, int size) {
  return std::snprintf(name, size, "Pretend Radeon"), 0;
}
int hipDeviceTotalMem(std::size_t* bytes) { return *bytes = std::size_t{2} << 30, 0; }
int hipGetDeviceProperties(char* to, int device) {
  return version() < 60'000'000 ? give_target(to, 396, device) : kInvalid;
}
int hipGetDevicePropertiesR0600(char* to, int device) {
  return version() < 60'000'000 ? kInvalid : give_target(to, 1160, device);
}
int hipDeviceGetAttribute(int* value, int which) {
  *value = which == 5 ? 1'000'000 : which == 56 ? 1024 : which == 63 ? 2 : which == 74 ? 65536 : 0;
  return *value == 0 ? kInvalid : 0;
}
int hipDeviceGetUuid(char* uuid) { return *uuid = std::getenv("PRETEND_OTHER_CARD") ? 1 : 0, 0; }
int hipSetDevice(int device) { return current = device, 0; }

int hipMalloc(void** at, std::size_t bytes) { return posix_memalign(at, 256, bytes) == 0 ? 0 : 2; }
int hipHostMalloc(void** at, std::size_t bytes) { return hipMalloc(at, bytes); }
int hipFree(void* at) { return std::free(at), 0; }
int hipHostFree(void* at) { return hipFree(at); }
int hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int /*kind*/, Stream* stream) {
  return queue(stream, [=] { std::memcpy(to, from, bytes); });
}

int hipStreamCreateWithFlags(Stream** stream) { return *stream = new Stream{current, {}, {}}, 0; }
int hipStreamDestroy(Stream* stream) { return delete stream, 0; }
int hipStreamWaitEvent() { return kInvalid; }
int hipStreamSynchronize(Stream* stream) {
  require(!stream->captured, "a stream was waited for during a capture");
  return stream->finish(), 0;
}
int hipStreamQuery(Stream* stream) { return hipStreamSynchronize(stream); }

int hipEventCreateWithFlags(Event** event) { return *event = new Event, 0; }
int hipEventDestroy(Event* event) { return delete event, 0; }
int hipEventRecord(Event* event, Stream* stream) {
  require(!stream->captured, "an event in a graph cannot be timed");
  event->stream = stream;
  return queue(stream, [seconds = event->seconds] {
    *seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  });
}
int hipEventSynchronize(Event* event) { return event->stream->finish(), 0; }
int hipEventQuery(Event* event) { return hipEventSynchronize(event); }
int hipEventElapsedTime(float* milliseconds, Event* from, Event* to) {
  return *milliseconds = static_cast<float>(1e3 * (*to->seconds - *from->seconds)), 0;
}

int hipStreamBeginCapture(Stream* stream) { return stream->captured = std::make_shared<Work>(), 0; }
int hipStreamEndCapture(Stream* stream, Graph** graph) {
  if (std::getenv("PRETEND_LOSES_A_NODE") && !stream->captured->empty())
    stream->captured->pop_back();
  return *graph = new Graph(std::move(stream->captured)), 0;
}
int hipGraphDestroy(Graph* graph) { return delete graph, 0; }
int hipGraphInstantiate(std::weak_ptr<Work>** executable, Graph* graph) {
  // ROCm takes some 200 bytes of the stack for each node, and a thread may have only 2 MiB.
  require((*graph)->size() <= 10'000, "a graph overflowed the stack");
  return *executable = new std::weak_ptr<Work>(*graph), 0;
}
int hipGraphExecDestroy(std::weak_ptr<Work>* executable) { return delete executable, 0; }
int hipGraphLaunch(std::weak_ptr<Work>* executable, Stream* stream) {
  if (std::getenv("PRETEND_TELLS_OF_GRAPHS")) std::fputs("pretend HIP: a graph runs\n", stderr);
  return queue(stream, [graph = *executable] {
    require(!graph.expired(), "a graph was destroyed before it ran");
    for (const auto& work : *graph.lock()) work();
  });
}

int hipModuleLoadData(void** module, const char* code) {
  std::uint64_t size = 0;
  std::memcpy(&size, code, sizeof size);
  // It stays open, as the loader tells libraries apart by their paths.
  const int file = memfd_create("module", MFD_CLOEXEC);
  if (write(file, code + sizeof size, size) < 0) return kInvalid;
  *module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  return *module ? 0 : kInvalid;
}
int hipModuleUnload() { return 0; }
int hipModuleGetFunction(void** function, void* module, const char* name) {
  *function = dlsym(module, (std::string("run_") + name).c_str());
  return *function ? 0 : kInvalid;
}
int hipFuncGetAttribute(int* value) { return *value = 1024, 0; }

int hipModuleLaunchKernel(Kernel kernel, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                          unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                          Stream* stream, void** each, void** extra) {
  const auto is_mark = [&](int at, std::uintptr_t mark) {
    return reinterpret_cast<std::uintptr_t>(extra[at]) == mark;
  };
  require(!each && is_mark(0, 1) && is_mark(2, 2) && is_mark(4, 3), "arguments were not packed");
  if (std::getenv("PRETEND_RUNS_NO_KERNEL")) return queue(stream, [] {});
  const std::string packed(static_cast<const char*>(extra[1]),
                           *static_cast<std::size_t*>(extra[3]));
  return queue(stream, [=] {
    require(kernel(packed.data(), blocks, threads) == packed.size(),
            "arguments had the wrong size");
  });
}
}
