// The units of work that a back end turns into kernels, and its ways of doing big operations.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "device/loop.h"
#include "device/queue.h"
#include "ir/node.h"

namespace tindra::backend {

// The address of each buffer of a program, by its number.
using Buffers = std::span<const Address>;

class Kernel {
 public:
  virtual ~Kernel() = default;
  // Called once, after the device has finished preparing and before any launch.
  virtual void load() {}
  // Queues the work. `scratch` is its own until that work ends.
  virtual void launch(Buffers buffers, Address scratch) = 0;

  int64_t scratch_bytes = 0;
  int64_t launches = 1;  // How many times one call starts something on the device.
  bool waits = false;    // Whether a call waits for the device, and so cannot be recorded.
};

// An operand of a big operation, which is row-major unless its implementation takes strides.
struct Operand {
  int buffer = kNone;
  int64_t offset = 0;
  Shape strides;
};

struct Implementation;

// Loops and reductions of one stage that one kernel does, in their order there. Unlike other tasks
// of a stage, a later one may read what an earlier one wrote.
struct Chain {
  int number = kNone;
  // If not zero, each task is of this many rows, and a row needs only the same row of the others,
  // as in a softmax. Otherwise the tasks' loops go in step, and a position needs only the same
  // position.
  int64_t rows = 0;
  std::vector<int> exchanged;  // The buffers that are both written and read.
  // Whether its epilogues overwrite what its loops read, and so need a later launch.
  bool ends_apart = false;
};

// A loop, or a big operation with the loops fused around it.
struct Task {
  ir::Value node;  // Null for a plain loop.
  const Implementation* implementation = nullptr;

  // The work of a plain loop. For a Reduce, or a first operand with no buffer, what yields its
  // elements.
  Loop loop;
  std::vector<Operand> operands;
  // The buffers of those that are arguments which the program never writes, if an earlier kernel of
  // the program has waited for whatever did.
  std::vector<int> settled;
  // kNone for a result that nothing uses, or that goes to the epilogue.
  std::vector<int> results;
  // Runs on each element of the result, and does all the storing.
  std::optional<Loop> epilogue;
  Chain chain;
};

// Tasks and chains that do not depend on each other, so may run in any order or all at once.
using Stage = std::vector<Task>;

// The refusal of an implementation for special cases, which is not worth telling the user.
constexpr const char* kNotItsKind = "it is for another kind";

// What a big operation computes, in primitives that the CPU has.
struct ReferenceResults {
  ir::Values results;
  // For each result, null or the bools that say which of its elements are written at all.
  ir::Values written;
};

// One way of doing a big operation on one device.
struct Implementation {
  std::string name;
  ir::Op op = ir::Op::Matmul;

  // Why it does not take this instance, or "" if it does. Unset, it takes all.
  std::function<std::string(const ir::Node&)> refusal;
  // If set, the operation is replaced by these other ones, one for each result.
  std::function<ir::Values(const ir::Value&)> expand;
  // Makes a task's kernel. A device may leave it unset for tasks that it builds together.
  std::function<std::unique_ptr<Kernel>(const Task&)> make_kernel;

  // Whether operands may be strided batches of row-major or column-major matrices. One of another
  // rank may then have any strides, but for a contiguous last axis.
  bool takes_strides = false;
  // Whether a convolution's filter may have any strides, if its first or its last is 1.
  bool takes_strided_filter = false;
  // Whether it takes an epilogue, in which case it always gets one.
  bool takes_epilogue = false;
  // Whether its first operand may be the task's loop, where that saves storing gathered rows.
  bool gathers_operand = false;
  // Whether it takes 16-bit floats. Otherwise the decomposition widens them.
  bool takes_16_bits = false;
  // Whether the self-check tries it when it is first chosen, as few programs need it.
  bool is_checked_at_first_use = false;
  // For one that calls a vendor's library, that library's version. It requires an empty refusal.
  std::function<std::string()> library_version;
  // The result, if any, that may be written over the first operand, which is of the same size.
  int overwrites_with = kNone;
  // For an operation that only this device has, its meaning on other operands. It checks kernels.
  std::function<ReferenceResults(const ir::Node&, const ir::Values& operands)> reference;
};

}  // namespace tindra::backend
