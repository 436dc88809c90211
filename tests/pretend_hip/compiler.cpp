// hiprtc and comgr, for the stand-in. PRETEND_COMPILER names a program that turns HIP source, on
// its standard input, into a shared library for the host. A code object is its size and then its
// bytes.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

struct Program {
  std::string source, code;
};

constexpr std::array kTargets{"amdgcn-amd-amdhsa--gfx906",  "amdgcn-amd-amdhsa--gfx908",
                              "amdgcn-amd-amdhsa--gfx90a",  "amdgcn-amd-amdhsa--gfx942",
                              "amdgcn-amd-amdhsa--gfx1100", "amdgcn-amd-amdhsa--gfx1201"};

}  // namespace

extern "C" {

int hiprtcCreateProgram(Program** program, const char* source) {
  *program = new Program{source, ""};
  return 0;
}

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int hiprtcCompileProgram(Program* program) {
  const int file = memfd_create("source", 0);
  if (write(file, program->source.data(), program->source.size()) < 0) return 1;
  const std::string command = "\"$PRETEND_COMPILER\" </proc/self/fd/" + std::to_string(file);
  std::FILE* output = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
  std::string library;
  for (int c = 0; (c = std::fgetc(output)) != EOF;) library += static_cast<char>(c);
  const std::uint64_t size = library.size();
  program->code = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
  close(file);
  return pclose(output) == 0 ? 0 : 1;
}

int hiprtcGetProgramLogSize(Program* /*program*/, std::size_t* size) { return *size = 0, 0; }
int hiprtcGetProgramLog() { return 0; }
int hiprtcGetCodeSize(Program* program, std::size_t* size) {
  return *size = program->code.size(), 0;
}
int hiprtcGetCode(Program* program, char* code) {
  return program->code.copy(code, program->code.size()), 0;
}

void amd_comgr_get_version(std::size_t* major, std::size_t* minor) { *major = 2, *minor = 8; }
int amd_comgr_get_isa_count(std::size_t* count) { return *count = kTargets.size(), 0; }
int amd_comgr_get_isa_name(std::size_t index, const char** name) {
  return *name = kTargets.at(index), 0;
}

// These read metadata, which only `tindra kernels` does.
#define UNUSED(name) \
  int amd_comgr_##name() { return 1; }
UNUSED(create_data)
UNUSED(release_data)
UNUSED(set_data)
UNUSED(get_data_metadata)
UNUSED(destroy_metadata)
UNUSED(metadata_lookup)
UNUSED(get_metadata_list_size)
UNUSED(index_list_metadata)
UNUSED(get_metadata_string)
}
