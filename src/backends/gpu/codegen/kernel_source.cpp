#include "backends/gpu/codegen/kernel_source.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/kernel_library.h"

namespace tindra::gpu {

void KernelSource::begin_part(int64_t reach) {
  // A last block may count a little past the end.
  wide_ = reach > INT32_MAX - (1 << 20);
}

void KernelSource::end_part(std::string_view label, int64_t blocks, int64_t shared_bytes,
                            const std::string& text) {
  if (label_.find(label) == std::string::npos) label_ += cat(label_.empty() ? "" : "_", label);
  parts_.push_back({parts_.empty() ? "0" : word(blocks_),
                    cat("typedef ", wide_ ? "u64" : "u32", " idx;\n", text), current_});
  blocks_ += blocks;
  shared_bytes_ = std::max(shared_bytes_, shared_bytes);
  if (blocks_ > INT32_MAX)
    fail<UnsupportedError>(label, ": the work is too large for one GPU launch");
}

std::string KernelSource::parameter(int buffer, DType dtype, bool written) {
  const auto position =
      std::ranges::find(parameters_, buffer, &Parameter::buffer) - parameters_.begin();
  if (position == std::ssize(parameters_)) parameters_.push_back({buffer, dtype, false});
  parameters_[position].written |= written;
  return cat("p", position);
}

std::string KernelSource::word(std::uint64_t value, bool wide) {
  std::string text = cat(wide ? "WIDE_WORD(" : "WORD(", words_.size(), ")");
  words_.push_back(static_cast<std::uint32_t>(value));
  if (wide) words_.push_back(static_cast<std::uint32_t>(value >> 32));
  return text;
}

std::string KernelSource::quotient(const std::string& dividend, int64_t divisor) {
  if (wide_) return cat("(", dividend, " / ", index(divisor), ")");
  // Granlund and Montgomery's division by multiplication; the sum fits as the dividend has 31 bits.
  const auto d = static_cast<std::uint64_t>(divisor);
  const auto shift = static_cast<std::uint64_t>(std::bit_width(d - 1));
  const std::string multiplier = word((((std::uint64_t{1} << shift) - d) << 32) / d + 1);
  return cat("((mul_hi(", dividend, ", ", multiplier, ") + ", dividend, ") >> ", word(shift), ")");
}

std::vector<backend::Part> KernelSource::work() const {
  const auto writes = [&](const backend::Task* task) {
    return std::ranges::any_of(parameters_, [&](const Parameter& parameter) {
      return parameter.written && std::ranges::count(task->results, parameter.buffer) > 0;
    });
  };
  std::vector<backend::Part> work;
  for (const Part& part : parts_) {
    // Tasks that are written together are told apart by their results.
    const bool can_tell = std::ranges::any_of(part.tasks, writes);
    for (const backend::Task* task : part.tasks) {
      if ((!can_tell || writes(task)) && std::ranges::count(work, task, &backend::Part::task) == 0)
        work.push_back({task, part.method, part.is_last});
    }
  }
  return work;
}

// Parameters are limited to 1 KiB on OpenCL and 4 KiB on CUDA, and a part may need half of that.
bool KernelSource::has_room() const {
  return parameters_.size() < 28 && words_.size() < 256 && parts_.size() < 12;
}

std::string KernelSource::text() const {
  std::string text = cat("KERNEL(", threads_, ") void ", KernelLibrary::kName, "(");
  std::string bindings;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const std::string arguments = cat(parameters_[i].written ? "(" : "(const ",
                                      type_name(parameters_[i].dtype), ", p", i, ")");
    text += cat(aliased_ ? "ALIASED_BUFFER" : "BUFFER", arguments, ", ");
    bindings += cat("BIND", arguments, " ");
  }
  text += cat("WORDS(", std::max<std::size_t>(words_.size(), 1), ")) {\n", bindings, "\n");
  if (shared_bytes_ > declarable_bytes_) {
    text += "extern SHARED f32x4 shared[];\n";
  } else if (shared_bytes_ > 0) {
    text += cat("SHARED f32x4 shared[", ceil_div(shared_bytes_, 16),
                "] __attribute__((aligned(32)));\n");
  }
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (i + 1 < parts_.size()) text += cat("if (BLOCK < ", parts_[i + 1].first_block, ") ");
    text += cat("{\nconst u32 block = BLOCK - ", parts_[i].first_block, ";\n", parts_[i].text, "}");
    text += i + 1 < parts_.size() ? " else " : "\n";
  }
  return text + "}\n";
}

KernelSource& WaveSource::own_kernel(int stage, int threads) {
  if (stage >= std::ssize(stages_)) stages_.resize(stage + 1);
  return stages_[stage].kernels.emplace_back(threads, facts_, current_);
}

KernelSource& WaveSource::kernel_for(int stage, int64_t blocks) {
  // A large part gains nothing from sharing, and would be held to the others' use of registers.
  if (blocks > std::max(8 * facts_.multiprocessors, 256)) return own_kernel(stage, threads());
  if (stage >= std::ssize(stages_) || !stages_[stage].shared ||
      !stages_[stage].shared->has_room()) {
    KernelSource& kernel = own_kernel(stage, threads());
    stages_[stage].shared = &kernel;
  }
  return *stages_[stage].shared;
}

int WaveSource::scratch(int64_t bytes) {
  scratch_offsets_.push_back(std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, 256)));
  return kFault - static_cast<int>(scratch_offsets_.size());
}

std::vector<const KernelSource*> WaveSource::kernels_in_order() const {
  std::vector<const KernelSource*> kernels;
  for (const Stage& stage : stages_) {
    for (const KernelSource& kernel : stage.kernels) kernels.push_back(&kernel);
  }
  return kernels;
}

}  // namespace tindra::gpu
