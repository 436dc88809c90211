#include "io/sandbox.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "core/text.h"
#include "io/descriptor.h"

namespace tindra::io {
namespace {

struct ReplyHeader {
  std::uint64_t failed, size;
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

void confine(const Allowance& allowance, int pipe) {
  // The program's own handlers must not run here.
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (const std::uint64_t now = address_space()) {
    const rlimit memory{now + allowance.bytes, now + allowance.bytes};
    setrlimit(RLIMIT_AS, &memory);
  }
  const rlimit time{allowance.seconds, allowance.seconds + 1};
  setrlimit(RLIMIT_CPU, &time);
  // A child that sleeps uses no processor time, and its parent may be unable to tell, or gone.
  alarm(30 * allowance.seconds);
  prctl(PR_SET_DUMPABLE, 0);
  forbid_system_calls(pipe);
}

[[noreturn]] void serve(const Allowance& allowance, FunctionRef<std::string()> parse,
                        const Descriptor& pipe) noexcept {
  const auto reply = [&](bool failed, std::string_view text) {
    const ReplyHeader header{failed, text.size()};
    pipe.write({reinterpret_cast<const char*>(&header), sizeof header});
    pipe.write(text);
  };
  try {
    confine(allowance, pipe.number());
    reply(false, parse());
  } catch (const Error& error) {
    reply(true, error.what());
  } catch (...) {
    reply(true, "it is damaged: reading it takes far more memory than its size");
  }
  _exit(0);
}

class Child {
 public:
  explicit Child(pid_t id) : id_(id) {}
  ~Child() { wait(); }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // The signal that ended it, or 0.
  int wait() {
    while (id_ > 0 && waitpid(id_, &status_, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    return WIFSIGNALED(status_) ? WTERMSIG(status_) : 0;
  }

 private:
  pid_t id_;
  int status_ = 0;
};

// Waits for the child's first word. Until then it sleeps only for a lock that another thread held
// at the fork, such as an allocator's, which nothing will release.
bool is_stuck(pid_t child, const Descriptor& pipe) {
  constexpr int kMillisecondsBetweenLooks = 200;
  pollfd wanted{pipe.number(), POLLIN, 0};
  std::string before;  // Its status, which has its processor time and its page faults.
  while (poll(&wanted, 1, kMillisecondsBetweenLooks) <= 0) {
    const Descriptor file(open(cat("/proc/", child, "/stat").c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return false;
    char text[512] = {};
    // It may have been reaped by now, which is no error here.
    if (::read(file.number(), text, sizeof text - 1) <= 0) return false;
    const char* name_end = std::strrchr(text, ')');
    const bool is_unchanged = std::exchange(before, text) == text;
    if (is_unchanged && name_end && name_end[2] == 'S' && poll(&wanted, 1, 0) == 0) return true;
  }
  return false;
}

// Unless `is_last`, it gives nothing for a child that met such a lock.
std::optional<std::string> attempt(const Allowance& allowance, FunctionRef<std::string()> parse,
                                   bool is_last) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail_with_errno("cannot be read");
  Descriptor in(ends[0]), out(ends[1]);
  const pid_t id = fork();
  if (id < 0) fail_with_errno("cannot be read, as no process can be started to read it");
  if (id == 0) {
    in = Descriptor();
    serve(allowance, parse, out);
  }
  out = Descriptor();
  Child child(id);
  if (is_stuck(id, in)) {
    kill(id, SIGKILL);
    if (!is_last) return {};
    fail<FileError>("cannot be read, as other threads always hold a lock that reading it needs");
  }

  ReplyHeader header{};
  std::string text;
  bool whole = false;
  {
    // Closed before the wait, so that a child with more to say is not left blocked.
    const Descriptor pipe = std::move(in);
    if (pipe.read(&header, sizeof header) == sizeof header && header.size <= allowance.bytes) {
      text.resize(header.size);
      whole = pipe.read(text.data(), text.size()) == text.size();
    }
  }
  const int signal = child.wait();
  if (whole && header.failed) throw FileError(text);
  if (whole) return text;
#ifdef __SANITIZE_ADDRESS__
  // Some of ASan's locks spin.
  if (signal == SIGXCPU && !is_last) return {};
#endif
  if (signal == SIGXCPU || signal == SIGALRM) {
    fail<FileError>("it is damaged: reading it did not end within ", allowance.seconds, " s");
  }
  if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL) {
    fail<FileError>("the process that reads it was stopped (", strsignal(signal), ")");
  }
  fail<FileError>("it is damaged: the library that reads it crashed",
                  signal ? cat(" (", strsignal(signal), ")") : "");
}

}  // namespace

std::string run_in_sandbox(const Allowance& allowance, FunctionRef<std::string()> parse) {
  constexpr int kAttempts = 4;
  for (int number = 1;; ++number) {
    if (auto reply = attempt(allowance, parse, number == kAttempts)) return *std::move(reply);
  }
}

}  // namespace tindra::io
