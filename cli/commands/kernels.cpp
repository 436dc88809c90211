// tindra kernels
#include <algorithm>
#include <filesystem>

#include "array/access.h"
#include "array/contexts.h"
#include "backends/gpu/absent_card.h"
#include "backends/gpu/device.h"
#include "backends/gpu/hip/hiprtc.h"
#include "backends/gpu/hip/targets.h"
#include "bench/sampling.h"
#include "bench/training.h"
#include "command.h"
#include "core/format.h"
#include "core/sha256.h"
#include "io/file.h"
#include "tindra/io.h"

namespace tindra::cli {
namespace {

using gpu::hip::Hiprtc;

// What takes the workload's first step on the current device.
std::function<void()> first_step_of(const std::string& name) {
  std::vector<std::string> known;
  for (const bench::TrainingWorkload& workload : bench::training_workloads()) {
    if (known.emplace_back(workload.name) == name)
      return [&workload] { bench::take_first_step(workload); };
  }
  for (const bench::SamplingWorkload& workload : bench::sampling_workloads()) {
    if (known.emplace_back(workload.name) == name)
      return [&workload] { bench::take_first_step(workload); };
  }
  fail_unknown("workload", name, known);
}

std::shared_ptr<Hiprtc> compiler_for(const std::string& target) {
  try {
    return std::make_shared<Hiprtc>(target);
  } catch (const UnsupportedError& error) {
    fail<UsageError>("--target: ", error.what());
  }
}

struct Built {
  std::map<std::string, std::string> files;  // Code objects, by their names.
  Json::List kernels;

  void add(const std::string& file, const gpu::hip::KernelUse& k) {
    kernels.push_back(Json::object({{"name", k.name},
                                    {"file", file},
                                    {"threads", k.threads},
                                    {"wavefront", k.wavefront},
                                    {"vector_registers", k.vector_registers},
                                    {"scalar_registers", k.scalar_registers},
                                    {"shared_bytes", k.shared_bytes},
                                    {"vector_spills", k.vector_spills},
                                    {"scalar_spills", k.scalar_spills},
                                    {"scratch_bytes", k.scratch_bytes}}));
  }
};

Built build(const std::function<void()>& first_step, const std::string& target,
            const std::shared_ptr<Hiprtc>& compiler, backend::DeviceProperties properties) {
  const auto built = std::make_shared<Built>();
  const auto on_load = [=](const std::string& code, const std::vector<std::string>& names) {
    const std::string file = cat(target, '-', sha256(code).substr(0, 12), ".hsaco");
    built->files[file] = code;
    for (const gpu::hip::KernelUse& kernel : compiler->comgr().kernels_of(code)) {
      if (std::ranges::count(names, kernel.name) > 0) built->add(file, kernel);
    }
  };
  const auto compile = [=](const std::string& source) { return compiler->compile(source); };
  const int id = add_device(gpu::make_device(gpu::open_absent(
      {std::move(properties), gpu::Language::Hip, compiler->identity(), compile, on_load})));
  // No kernel runs, so there is nothing for TINDRA_CHECK to compare.
  context_of(id).reference = nullptr;
  const DeviceScope scope(detail::Access::device(id));
  first_step();
  return *built;
}

std::string text_of(const Json::List& kernels) {
  constexpr std::pair<const char*, const char*> kColumns[] = {{"threads", "threads"},
                                                              {"VGPRs", "vector_registers"},
                                                              {"SGPRs", "scalar_registers"},
                                                              {"LDS bytes", "shared_bytes"},
                                                              {"VGPR spills", "vector_spills"},
                                                              {"SGPR spills", "scalar_spills"},
                                                              {"scratch bytes", "scratch_bytes"}};
  TextTable table;
  std::vector<std::string> row{"kernel"};
  for (const auto& [heading, key] : kColumns) row.emplace_back(heading);
  row.emplace_back("file");
  table.push_back(row);
  for (const Json& kernel : kernels) {
    row = {kernel["name"].as_string()};
    for (const auto& [heading, key] : kColumns) row.push_back(cat(kernel[key].as_integer()));
    row.push_back(kernel["file"].as_string());
    table.push_back(row);
  }
  return format_table("<>>>>>>><", table);
}

Outcome run_kernels(const Arguments& arguments) {
  const std::string &workload = arguments.operands()[0], given = arguments.text("target"),
                    out = arguments.text("out");
  // As on a card, features such as ":xnack-" are dropped: code for the bare target runs with any.
  const std::string target = given.substr(0, given.find(':'));
  const std::function<void()> first_step = first_step_of(workload);
  backend::DeviceProperties properties = gpu::hip::properties_of_target(target);
  properties.name = properties.description = target;
  properties.memory = std::int64_t{8} << 30;
  if (arguments.has("multiprocessors"))
    properties.multiprocessors = static_cast<int>(arguments.integer("multiprocessors", 1, 4096));
  const std::shared_ptr<Hiprtc> compiler = compiler_for(target);
  std::error_code error;
  std::filesystem::create_directories(out, error);
  if (error)
    fail<FileError>("--out: the folder ", json_string(out), " cannot be made: ", error.message());
  io::check_writable(cat(out, '/', target, ".hsaco"));

  const Built built = build(first_step, target, compiler, properties);
  for (const auto& [name, code] : built.files) io::write_file(cat(out, '/', name), code);
  const Json limits = Json::object({{"threads", properties.max_block_threads},
                                    {"shared_bytes", properties.shared_bytes},
                                    {"registers_per_thread", properties.registers_per_thread},
                                    {"registers_per_block", properties.registers_per_block}});
  return {Json::object({{"workload", workload},
                        {"target", target},
                        {"multiprocessors", properties.multiprocessors},
                        {"limits", limits},
                        {"out", out},
                        {"kernels", built.kernels}}),
          cat(text_of(built.kernels), "\nCompiled ", built.kernels.size(), " kernels of ", workload,
              " for ", target, " with ", properties.multiprocessors, " multiprocessors, into ", out,
              ". None was run.\n")};
}

const Registration kKernels(
    {"kernels",
     "WORKLOAD --target NAME --out DIR",
     1,
     1,
     "Compile a workload's kernels for an AMD card, with no GPU",
     "WORKLOAD is one of those of `tindra bench`. It needs hiprtc, and lists each kernel's "
     "registers,\n"
     "shared memory (LDS) and spills.\n",
     {{"target", "NAME", "The architecture, such as gfx803, gfx906 or gfx1100 (required)"},
      {"out", "DIR", "The folder for the code objects (required)"},
      {"multiprocessors", "N", "As HIP counts them (default: a typical card's)"}},
     run_kernels});

}  // namespace
}  // namespace tindra::cli
