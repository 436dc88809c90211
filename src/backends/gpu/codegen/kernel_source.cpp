#include "backends/gpu/codegen/kernel_source.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "backends/gpu/kernel_library.h"
#include "core/vectors.h"

namespace tindra::gpu {
namespace {

// A kernel of up to so many blocks lets the next start at once. Blocks that start while many others
// run are spread unevenly, which slows any kernel that computes much. What follows a part that
// waits for itself, in a decoder, computes little.
constexpr int kMostBlocksOfTiny = 32, kMostBlocksOfDecoding = 1024;

// A part's text, with its parameters and words called as they are at `place`.
std::string renumbered(std::string_view text, const KernelSource::Binding& place) {
  const auto is_letter = [&](std::size_t i) {
    return i < text.size() && (std::isalnum(text[i]) || text[i] == '_');
  };
  std::string out;
  for (std::size_t i = 0; i < text.size();) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", i), text.size());
    const std::string_view before = text.substr(0, i);
    const auto number = [&] { return std::stoul(std::string(text.substr(i, end - i))); };
    if (end == i) {
      out += text[i++];
      continue;
    }
    if (before.ends_with("WORD(")) {
      out += cat(place.first_word + number());
    } else if (before.ends_with('p') && !is_letter(i - 2) && !is_letter(end)) {
      out += cat(place.parameters.at(number()));
    } else {
      out += text.substr(i, end - i);
    }
    i = end;
  }
  return out;
}

}  // namespace

void KernelSource::begin_part(int64_t reach) {
  // A last block may count a little past the end.
  wide_ = reach > INT32_MAX - (1 << 20);
}

void KernelSource::end_part(std::string_view label, int64_t blocks, int64_t shared_bytes,
                            const std::string& text) {
  add_label(label);
  const std::string wait = awaits_itself_ ? "" : wait_code(kMostBlocksOfTiny);
  awaits_itself_ = false;
  parts_.push_back({parts_.empty() ? "0" : word(blocks_),
                    cat("typedef ", wide_ ? "u64" : "u32", " idx;\n", wait, text), current_});
  blocks_ += blocks;
  shared_bytes_ = std::max(shared_bytes_, shared_bytes);
  if (blocks_ > INT32_MAX)
    fail<UnsupportedError>(label, ": the work is too large for one GPU launch");
}

std::string KernelSource::await_earlier_kernels() {
  awaits_itself_ = true;
  return wait_code(kMostBlocksOfDecoding);
}

std::string KernelSource::wait_code(int most_blocks) const {
  return starts_early_ ? cat("AWAIT_EARLIER_KERNELS();\nSTART_NEXT_KERNEL(", most_blocks, ");\n")
                       : "";
}

void KernelSource::add_label(std::string_view label) {
  if (label_.find(label) == std::string::npos) label_ += cat(label_.empty() ? "" : "_", label);
}

KernelSource KernelSource::join(std::span<const KernelSource* const> kernels,
                                std::vector<Binding>& places) {
  KernelSource joined = *kernels[0];
  Binding& first = places.emplace_back();
  for (int i = 0; i < std::ssize(joined.parameters_); ++i) first.parameters.push_back(i);
  for (const KernelSource* kernel : kernels.subspan(1)) places.push_back(joined.append(*kernel));
  return joined;
}

KernelSource::Binding KernelSource::append(const KernelSource& other) {
  Binding place{.first_word = words_.size()};
  for (const auto& [buffer, dtype, written, is_shared] : other.parameters_) {
    parameter(buffer, dtype, written);
    if (is_shared) share_between_threads(buffer);
    place.parameters.push_back(static_cast<int>(
        std::ranges::find(parameters_, buffer, &Parameter::buffer) - parameters_.begin()));
  }
  extend(words_, other.words_);
  place.first_block = words_.size();
  Part& part = parts_.emplace_back(other.parts_[0]);
  part.first_block = word(blocks_);
  part.text = renumbered(part.text, place);
  add_label(other.label_);
  blocks_ += other.blocks_;
  blocks_at_once_ = std::min(blocks_at_once_, other.blocks_at_once_);
  shared_bytes_ = std::max(shared_bytes_, other.shared_bytes_);
  return place;
}

bool KernelSource::can_share() const {
  return shareable_ && parts_.size() == 1 && !aliased_ && !together_ && launches_ == 1 &&
         shared_bytes_ <= declarable_bytes_;
}

std::string KernelSource::parameter(int buffer, DType dtype, bool written) {
  const auto position =
      std::ranges::find(parameters_, buffer, &Parameter::buffer) - parameters_.begin();
  if (position == std::ssize(parameters_)) parameters_.push_back({buffer, dtype, false});
  parameters_[position].written |= written;
  return cat("p", position);
}

std::string KernelSource::matrix_map(int buffer, MatrixMap map) {
  input(buffer, map.dtype);
  map.parameter = static_cast<int>(std::ranges::find(parameters_, buffer, &Parameter::buffer) -
                                   parameters_.begin());
  maps_.push_back(std::move(map));
  return cat("&map", maps_.size() - 1);
}

void KernelSource::share_between_threads(int buffer) {
  std::ranges::find(parameters_, buffer, &Parameter::buffer)->is_shared = true;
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
bool KernelSource::has_room(std::span<const KernelSource* const> kernels) {
  std::vector<int> buffers;
  std::size_t words = 0;
  for (const KernelSource* kernel : kernels) {
    for (const Parameter& parameter : kernel->parameters_) position_of(buffers, parameter.buffer);
    words += kernel->words_.size() + 1;
  }
  return buffers.size() < 28 && words <= 256 && kernels.size() < 12;
}

std::string KernelSource::text() const {
  std::string text = cat(blocks_at_once_ ? cat("RESIDENT_KERNEL(", threads_, ", ", blocks_at_once_)
                                         : cat("KERNEL(", threads_),
                         ") ", cluster_ > 1 ? cat("CLUSTER(", cluster_, ") ") : "", "void ",
                         KernelLibrary::kName, "(");
  std::string bindings;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const std::string arguments = cat(parameters_[i].written ? "(" : "(const ",
                                      type_name(parameters_[i].dtype), ", p", i, ")");
    text +=
        cat(aliased_ || parameters_[i].is_shared ? "ALIASED_BUFFER" : "BUFFER", arguments, ", ");
    bindings += cat("BIND", arguments, " ");
  }
  const std::size_t words = std::max<std::size_t>(words_.size(), 1);
  text += cat("WORDS(", words + (has_watchdog_ ? 1 : 0), ")");
  const std::string number = has_watchdog_ ? cat("(BLOCK + WORD(", words, "))") : "BLOCK";
  for (std::size_t i = 0; i < maps_.size(); ++i) text += cat(", TENSOR_MAP(map", i, ")");
  text += cat(") {\n", bindings, "\n");
  if (shared_bytes_ > declarable_bytes_) {
    text += "extern SHARED f32x4 shared[] __attribute__((aligned(1024)));\n";
  } else if (shared_bytes_ > 0) {
    text += cat("SHARED_VECTORS(shared, ", ceil_div(shared_bytes_, 16), ", ", shared_alignment_,
                ");\n");
  }
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (i + 1 < parts_.size()) text += cat("if (", number, " < ", parts_[i + 1].first_block, ") ");
    text += cat("{\nconst u32 block = ", number, " - ", parts_[i].first_block, ";\n",
                parts_[i].text, "}");
    text += i + 1 < parts_.size() ? " else " : "\n";
  }
  return text + "CHECK_LOOPS\n}\n";
}

std::vector<std::uint32_t> KernelSource::launch_words(std::vector<std::uint32_t> words,
                                                      int64_t first_block,
                                                      const backend::DeviceProperties& properties) {
  if (words.empty()) words.push_back(0);
  if (properties.watchdog > 0) words.push_back(static_cast<std::uint32_t>(first_block));
  return words;
}

KernelSource& StageSource::own_kernel(int pass, int threads) {
  if (pass >= std::ssize(passes_)) passes_.resize(pass + 1);
  return passes_[pass].emplace_back(threads, properties_, current_);
}

KernelSource& StageSource::shared_kernel(int pass) {
  KernelSource& kernel = own_kernel(pass, threads());
  kernel.allow_sharing();
  return kernel;
}

int StageSource::scratch(int64_t bytes) {
  scratch_offsets_.push_back(std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, 256)));
  return kFault - static_cast<int>(scratch_offsets_.size());
}

}  // namespace tindra::gpu
