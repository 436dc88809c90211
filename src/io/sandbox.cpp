#include "io/sandbox.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <vector>

#include "core/shared_library.h"
#include "core/system.h"
#include "core/text.h"
#include "io/file.h"

namespace tindra::io {
namespace {

constexpr const char* kSandboxVariable = "TINDRA_SANDBOX";
// The child's descriptor. Its request is its stdin.
constexpr int kReplyPipe = 3;

// Before the folders that libraries are looked for in, each with a zero after it, and the input.
struct RequestHeader {
  Allowance allowance;
  std::uint64_t folder_bytes, input_bytes;
};

enum class Ending : std::uint64_t { Parsed, BadFile, NoLibrary };

struct ReplyHeader {
  Ending ending;
  std::uint64_t size;
};

// Makes every system call fail but those for memory, time, ending, and writing to `pipe`.
void forbid_system_calls([[maybe_unused]] unsigned pipe) {
#if defined(__x86_64__) || defined(__AARCH64EL__)
#ifdef __x86_64__
  constexpr unsigned kArchitecture = AUDIT_ARCH_X86_64;
#else
  constexpr unsigned kArchitecture = AUDIT_ARCH_AARCH64;
#endif
  constexpr sock_filter kAllow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  constexpr sock_filter kDeny = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  const auto load = [](unsigned offset) -> sock_filter {
    return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
  };
  const auto unless = [](unsigned value, std::uint8_t skip) -> sock_filter {
    return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip);
  };
  constexpr unsigned kArguments = offsetof(seccomp_data, args);
  std::vector<sock_filter> filter{load(offsetof(seccomp_data, arch)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0), kDeny,
                                  load(offsetof(seccomp_data, nr))};
  for (const unsigned call :
       {SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_futex, SYS_sched_yield,
        SYS_clock_gettime, SYS_gettimeofday, SYS_getpid, SYS_gettid, SYS_rt_sigprocmask,
        SYS_rt_sigreturn, SYS_exit, SYS_exit_group}) {
    filter.insert(filter.end(), {unless(call, 1), kAllow});
  }
#ifdef __SANITIZE_ADDRESS__
  // ASan asks for the signal stack at each throw, and UBSan probes memory by writing it to a pipe.
  for (const unsigned call : {SYS_sigaltstack, SYS_pipe2, SYS_write, SYS_close}) {
    filter.insert(filter.end(), {unless(call, 1), kAllow});
  }
#endif
  filter.insert(filter.end(),
                {unless(SYS_write, 4), load(kArguments), unless(pipe, 1), kAllow, kDeny,
                 unless(SYS_mmap, 3), load(kArguments + 3 * sizeof(std::uint64_t)),
                 BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_ANONYMOUS, 0, 1), kAllow, kDeny});
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) {
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  }
#endif
}

// 0 if it cannot be told.
std::uint64_t address_space() {
  const Descriptor file(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  char text[32] = {};
  if (file) file.read(text, sizeof text - 1);
  return std::strtoull(text, nullptr, 10) * sysconf(_SC_PAGESIZE);
}

void confine(const Allowance& allowance) {
  if (const std::uint64_t now = address_space()) {
    const rlimit memory{now + allowance.bytes, now + allowance.bytes};
    setrlimit(RLIMIT_AS, &memory);
  }
  const rlimit time{allowance.seconds, allowance.seconds + 1};
  setrlimit(RLIMIT_CPU, &time);
  prctl(PR_SET_DUMPABLE, 0);
  forbid_system_calls(kReplyPipe);
}

std::string read_text(const Descriptor& from, std::uint64_t bytes) {
  std::string text(bytes, '\0');
  text.resize(from.read(text.data(), text.size()));
  return text;
}

template <class T>
std::string_view bytes_of(const T& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

// Where Tindra is part of a shared library, the program may not load that by itself.
std::string preload_setting() {
  std::string setting = "LD_PRELOAD=" + environment_variable("LD_PRELOAD");
  Dl_info info{};
  link_map* module = nullptr;
  dladdr1(kSandboxVariable, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  if (!module || !*module->l_name) return setting;
  // The loader would pass over such a path, and the program would then run a second time.
  if (std::strpbrk(module->l_name, " :") || access(module->l_name, R_OK) != 0) {
    fail<FileError>("cannot be read, as ", module->l_name,
                    " has moved, or has a space or a colon in its path");
  }
  return cat(setting, ':', module->l_name);
}

}  // namespace

void serve_if_sandbox(std::string_view name, void (*load)(),
                      std::string (*parse)(std::string_view)) {
  const char* role = secure_getenv(kSandboxVariable);
  if (!role || name != role) return;
  const Descriptor in(STDIN_FILENO), out(kReplyPipe);
  const auto reply = [&](Ending ending, std::string_view text) {
    out.write(bytes_of(ReplyHeader{ending, text.size()}));
    out.write(text);
  };
  try {
    RequestHeader request{};
    in.read(&request, sizeof request);
    const std::string folders = read_text(in, request.folder_bytes);
    for (std::size_t at = 0; at < folders.size(); at = folders.find('\0', at) + 1)
      add_library_folder(&folders[at]);
    load();
    const std::string input = read_text(in, request.input_bytes);
    std::ignore = ftruncate(in.number(), 0);  // Frees that copy.
    confine(request.allowance);
    reply(Ending::Parsed, parse(input));
  } catch (const DeviceError& error) {
    reply(Ending::NoLibrary, error.what());
  } catch (const Error& error) {
    reply(Ending::BadFile, error.what());
  } catch (...) {
    reply(Ending::BadFile, "it is damaged: reading it takes far more memory than its size");
  }
  _exit(0);
}

std::string run_in_sandbox(std::string_view name, const Allowance& allowance,
                           std::string_view input) {
  const Descriptor request = memory_file("tindra");
  int ends[2];
  if (!request || pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("cannot be read");
  Descriptor in(ends[0]), out(ends[1]);
  std::string folders;
  for (const std::string& folder : library_folders()) folders += folder + '\0';
  request.write(bytes_of(RequestHeader{allowance, folders.size(), input.size()}));
  request.write(folders);
  request.write(input);
  lseek(request.number(), 0, SEEK_SET);
  const std::string role = cat(kSandboxVariable, '=', name);
  // The loader obeys the last LD_PRELOAD.
  const pid_t child = spawn_process("/proc/self/exe", {role},
                                    {{request.number(), STDIN_FILENO}, {out.number(), kReplyPipe}},
                                    {role, preload_setting()});
  if (child == 0) fail_with_errno("cannot be read, as no process can be started to read it");
  out = Descriptor();

  ReplyHeader header{};
  const bool has_header =
      in.read(&header, sizeof header) == sizeof header && header.size <= allowance.bytes;
  std::string text = read_text(in, has_header ? header.size : 0);
  in = Descriptor();  // So that a child with more to say is not left blocked.
  const int signal = await_process(child);
  if (has_header && text.size() == header.size) {
    if (header.ending == Ending::Parsed) return text;
    if (header.ending == Ending::NoLibrary) throw DeviceError(text);
    throw FileError(text);
  }
  if (signal == SIGXCPU) {
    fail<FileError>("it is damaged: reading it did not end within ", allowance.seconds, " s");
  }
  if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL) {
    fail<FileError>("the process that reads it was stopped (", strsignal(signal), ")");
  }
  fail<FileError>("it is damaged: the library that reads it crashed",
                  signal ? cat(" (", strsignal(signal), ")") : "");
}

}  // namespace tindra::io
