// The interface that a back end fills.
#pragma once

#include <map>

#include "device/compile_context.h"
#include "device/properties.h"
#include "device/task.h"

namespace tindra::backend {

// The first index out of range that a device met. It stays raised until the host clears it.
struct Fault {
  std::int32_t raised = 0;
  std::int32_t operation = 0;  // For ir::describe_failure.
  std::int64_t index = 0;
  std::int64_t size = 0;
};

// What one kernel does of a task.
struct Part {
  const Task* task = nullptr;
  std::string method;   // For people, such as "64x64 tiles". It may be empty.
  bool is_last = true;  // Whether it finishes the task.
};

// One launch, or several of the same kernel in a row.
struct Prepared {
  std::unique_ptr<Kernel> kernel;
  std::vector<Part> parts;
  std::string detail;  // For people: a generated kernel's name and grid.
  // Whether it may overlap with the rest of its stage, in which case it gets scratch of its own.
  bool stands_alone = false;
};

// The whole of a task, by its implementation's own kernel.
inline Prepared prepare_whole(const Task& task) {
  const bool is_choice = task.node->op == ir::Op::Matmul || task.node->op == ir::Op::Convolution;
  return {task.implementation->make_kernel(task),
          {{&task, is_choice ? task.implementation->name : ""}}};
}

// Callback, for any device: it waits, and moves the operands and the results through the host.
Implementation host_callback(Queue& queue);
// Whether this thread is inside one, and so in the middle of a program.
bool is_in_callback();

// A loop that the device goes round by itself.
class RecordedLoop {
 public:
  virtual ~RecordedLoop() = default;
  // Queues one iteration, and more while the condition holds and no fault is raised.
  virtual void replay(std::int32_t most_iterations) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  virtual Queue& queue() = 0;
  // Where kernels keep the Fault.
  virtual Address fault() = 0;

  // Best first. They must cover the big operations that have no decomposition to fall back on.
  [[nodiscard]] virtual const std::vector<Implementation>& implementations() const = 0;

  // Whether `prepare` takes chains.
  [[nodiscard]] virtual bool runs_chains() const { return false; }

  // The kernels that do a stage, in order. They share their scratch, and can be launched after
  // `finish_preparing`. `context` is null for a program that is the only one of its function.
  virtual std::vector<Prepared> prepare(std::span<const Task> stage, CompileContext* context) = 0;
  // Compiles all that `prepare` left to do, together. Returns the number of kernels compiled.
  virtual int64_t finish_preparing() { return 0; }
  // Calls `make`, which chooses implementations and prepares their stages, and finishes preparing.
  // If an implementation is disabled meanwhile, it starts again.
  int64_t prepare_program(FunctionRef<void()> make);

  // One kernel for all of a Repeat, whose buffers are its body's parameters, or null.
  virtual std::unique_ptr<Kernel> prepare_whole_loop(const ir::Node& /*loop*/) { return nullptr; }

  // Records the work that `body` queues as a loop that goes on while any of the `count` bools at
  // `flags` is set, or with none for ever. Null if the device cannot.
  virtual std::unique_ptr<RecordedLoop> record_loop(FunctionRef<void()> /*body*/, Address /*flags*/,
                                                    int64_t /*count*/) {
    return nullptr;
  }

  // The names of implementations that are not to be chosen, each with the reason.
  std::map<std::string, std::string> disabled;
  // If set, it is told of an implementation that is about to be chosen, and of the type of its
  // operands, and may disable it.
  std::function<void(const Implementation&, DType)> validate;
  // If set, it calls a function that prepares a program, and then `finish_preparing`, with
  // `validate` put off until their kernels are compiled.
  std::function<int64_t(FunctionRef<void()>)> prepare_checked;
};

}  // namespace tindra::backend
