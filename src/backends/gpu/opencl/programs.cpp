#include "backends/gpu/opencl/programs.h"

#include "core/sha256.h"
#include "core/text.h"

namespace tindra::gpu::opencl {
namespace {

// Marks a "binary" that is the source itself.
constexpr std::string_view kSourceMark = "#pragma OPENCL FP_CONTRACT OFF\n";

std::string binary_of(Handle program) {
  std::string binary(query<size_t>(api().clGetProgramInfo, program, kProgramBinarySizes), '\0');
  char* place = binary.data();
  if (!binary.empty()) {
    check(api().clGetProgramInfo(program, kProgramBinaries, sizeof place, &place, nullptr),
          "read compiled kernels");
  }
  return binary;
}

}  // namespace

void Programs::build(Handle program) const {
  const int status = api().clBuildProgram(program, 1, &info_.device, info_.build_options.c_str(),
                                          nullptr, nullptr);
  if (status == kBuildFailure) {
    fail<DeviceError>(
        "OpenCL could not compile a kernel; TINDRA_DUMP_KERNELS=DIR saves its source\n",
        query_text(api().clGetProgramBuildInfo, program, info_.device, kProgramBuildLog));
  }
  check(status, "build kernels");
}

Owned Programs::from_source(const std::string& source) const {
  const char* text = source.c_str();
  const size_t size = source.size();
  Owned program = create("read kernel source", api().clReleaseProgram,
                         api().clCreateProgramWithSource, context_, 1, &text, &size);
  build(program.get());
  return program;
}

Owned Programs::from_binary(const std::string& binary) const {
  if (binary.starts_with(kSourceMark)) return from_source(binary);
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  Owned program =
      create("load compiled kernels", api().clReleaseProgram, api().clCreateProgramWithBinary,
             context_, 1, &info_.device, &size, &bytes, nullptr);
  build(program.get());
  return program;
}

std::string Programs::compile(const std::string& source) {
  require_usable_drivers();
  const std::string whole = cat(kSourceMark, source);
  Owned program = from_source(whole);
  // Asking PoCL for a binary makes it generate code for every kernel at any group size, which it
  // then never runs. Its own cache serves a second build of the same source.
  std::string binary = info_.is_pocl ? "" : binary_of(program.get());
  if (binary.empty()) binary = whole;
  programs_.try_emplace(sha256(binary), Program{std::move(program), {}});
  return binary;
}

std::vector<FunctionHandle> Programs::load(const std::string& binary,
                                           const std::vector<std::string>& names) {
  require_usable_drivers();
  const std::string key = sha256(binary);
  if (!programs_.contains(key)) programs_.emplace(key, Program{from_binary(binary), {}});
  Program& program = programs_.at(key);
  std::vector<FunctionHandle> functions;
  for (const std::string& name : names) {
    Kernel& kernel = program.kernels[name];
    if (!kernel.handle) {
      kernel = {create("find kernel " + name, api().clReleaseKernel, api().clCreateKernel,
                       program.handle.get(), name.c_str()),
                name};
    }
    functions.push_back(&kernel);
  }
  return functions;
}

}  // namespace tindra::gpu::opencl
