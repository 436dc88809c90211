// Checks the tasks of one stage, each from the buffers that the device itself gave it, so that an
// error shows in the kernel that makes it.
#pragma once

#include <deque>

#include "runtime/check/checking.h"
#include "runtime/check/reference.h"
#include "runtime/trial.h"

namespace tindra::runtime {

class StageCheck {
 public:
  // `bytes` has the size of each buffer.
  StageCheck(backend::Device& device, Checking checking, const std::vector<int64_t>& bytes);

  // `kernel` names the launch that finishes the task.
  void add(const backend::Task& task, std::string kernel);

  void before(backend::Buffers buffers);
  // Throws DeviceError for a wrong result, and ValueError for a new NaN.
  void after(backend::Buffers buffers);

 private:
  struct Checked {
    const backend::Task* task;
    std::string kernel;
    Reference reference;
    std::unique_ptr<Trial> counter;  // Counts each output's wrong elements, and then its NaNs.
  };

  void take_snapshots(backend::Buffers buffers, bool is_after);
  [[nodiscard]] std::unique_ptr<Trial> prepare(const Checked& checked,
                                               const ir::Values& results) const;
  [[nodiscard]] HostValues run(const Checked& checked, Trial& trial) const;
  [[nodiscard]] HostValues evaluate(const Checked& checked, const ir::Values& results) const;
  [[nodiscard]] std::string find_culprit(const Checked& checked) const;
  [[noreturn]] void report_wrong(const Checked& checked, const Reference::Output& output,
                                 int64_t count) const;
  [[noreturn]] void report_nan(const Checked& checked, const Reference::Output& output) const;

  backend::Device& device_;
  Checking checking_;
  const std::vector<int64_t>& bytes_;
  std::deque<Checked> tasks_;
  std::map<Reference::Snapshot, HostValue> snapshots_;
};

}  // namespace tindra::runtime
