#include "core/text.h"

#include <array>
#include <cstdio>
#include <functional>
#include <mutex>
#include <unordered_set>

#include "core/format.h"

namespace tindra {
namespace {

int notifying_rank = -1;

void print_once(const std::string& message) {
  static std::mutex mutex;
  static std::unordered_set<std::string> said;
  const std::lock_guard lock(mutex);
  if (said.insert(message).second) std::fprintf(stderr, "tindra: %s\n", message.c_str());
}

}  // namespace

void append_text(std::string& out, const Shape& shape) {
  out += cat('(', join(shape, ", ", std::identity()), shape.size() == 1 ? ",)" : ")");
}

void append_text(std::string& out, double number) { out += formatted("{:g}", number); }

std::string format_bytes(double bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return formatted(unit ? "{:.1f} " : "{:.0f} ", bytes) + units[unit];
}

void notify_once(const std::string& message) {
  if (notifying_rank <= 0) print_once(message);
}

void notify_of_this_rank(const std::string& message) {
  print_once(notifying_rank < 0 ? message : cat("rank ", notifying_rank, ": ", message));
}

void notify_as_rank(int rank) { notifying_rank = rank; }

}  // namespace tindra
