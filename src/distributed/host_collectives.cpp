#include "distributed/host_collectives.h"

#include <algorithm>
#include <exception>

#include "core/text.h"
#include "distributed/world.h"
#include "tindra/distributed.h"

namespace tindra::distributed {
namespace {

// The line of `text` that position `at` is in.
std::string quoted_line(std::string_view text, std::size_t at) {
  const std::size_t start = at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
  if (start >= text.size()) return "nothing more";
  return cat('\'', text.substr(start, text.find('\n', start) - start), '\'');
}

}  // namespace

bool on_any_rank(std::string_view place, bool holds) {
  if (!world()) return holds;
  return std::ranges::count(world()->poll(place, "any", holds), 1) > 0;
}

std::string from_first_rank(std::string_view place, std::string_view own) {
  return world() ? world()->gather(place, rank() == 0 ? own : "")[0] : std::string(own);
}

double from_first_rank(std::string_view place, double own) {
  if (world()) world()->broadcast(place, &own, sizeof own, 0);
  return own;
}

void require_alike(std::string_view place, std::string_view subject, std::string_view description) {
  if (!on_any_rank(place, from_first_rank(place, description) != description)) return;
  const std::vector<std::string> all = world()->gather(place, description);
  const auto other = std::ranges::find_if(all, [&](const auto& each) { return each != all[0]; });
  const std::size_t at = std::ranges::mismatch(all[0], *other).in1 - all[0].begin();
  fail("the ranks' ", subject, " differ: rank 0 has ", quoted_line(all[0], at), " where rank ",
       other - all.begin(), " has ", quoted_line(*other, at));
}

void once_for(const std::string& path, FunctionRef<void()> work) {
  World* const ranks = world();
  if (!ranks) return work();
  constexpr std::string_view kPlace = "the writing of a file";
  std::exception_ptr error;
  std::string message;
  const auto write = [&] {
    try {
      const Local local;
      work();
    } catch (const std::exception& failure) {
      error = std::current_exception();
      // Python's has a traceback before the error itself.
      const std::string_view text = failure.what();
      message = cat("rank ", ranks->rank(), " could not write ", path, ": ",
                    text.substr(text.rfind('\n') + 1));
    }
  };
  // A mistake or an interrupt on the other ranks must not cost the user a trained model.
  ranks->meet_or_rescue(kPlace, [&] {
    if (ranks->rank() != 0) return;
    write();
    notify_once(error ? message
                      : cat("wrote ", path, ", though the other ranks did not come to it"));
  });
  const std::vector<std::string> paths = ranks->gather(kPlace, path);
  if (std::ranges::find(paths, path) - paths.begin() == ranks->rank()) write();
  const std::vector<std::string> messages = ranks->gather(kPlace, message);
  if (error) std::rethrow_exception(error);
  for (const std::string& each : messages) {
    if (!each.empty()) throw FileError(each);
  }
}

}  // namespace tindra::distributed
