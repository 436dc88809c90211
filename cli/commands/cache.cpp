// tindra cache
#include "command.h"
#include "core/text.h"
#include "runtime/disk_cache.h"
#include "table.h"

namespace tindra::cli {
namespace {

std::string size_text(std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

Outcome run_cache(const Arguments& arguments) {
  const bool clears = !arguments.operands().empty();
  if (clears && arguments.operands()[0] != "clear") {
    fail_unknown("action", arguments.operands()[0], {"clear"});
  }
  const DiskCache cache;
  if (cache.folder().empty()) fail<FileError>("there is no kernel cache: ", cache.refusal());
  const DiskCache::Usage removed = clears ? cache.clear() : DiskCache::Usage();
  const DiskCache::Usage usage = cache.usage();
  const std::string refusal = cache.refusal();

  Json json = Json::object({{"folder", cache.folder()},
                            {"entries", usage.entries},
                            {"bytes", usage.bytes},
                            {"limit", cache.limit()},
                            {"ignored", refusal.empty() ? Json() : Json(refusal)}});
  Table table("ll");
  if (clears) {
    json = json.with("removed",
                     Json::object({{"entries", removed.entries}, {"bytes", removed.bytes}}));
    table.add({"Removed", cat(removed.entries, " (", size_text(removed.bytes), ")")});
  }
  table.add({"Entries", cat(usage.entries)});
  table.add({"Size", cat(size_text(usage.bytes), " of at most ", size_text(cache.limit()))});
  if (!refusal.empty()) table.add({"Ignored", refusal});
  return {json, cat("Kernel cache in ", cache.folder(), '\n', table.text())};
}

Command cache_command() {
  return {
      "cache",
      "[clear]",
      0,
      1,
      "Show the size of the kernel cache, or clear it",
      "TINDRA_CACHE_DIR moves the cache. Clearing removes only the files that Tindra made, and\n"
      "is safe while other processes use them.\n",
      {},
      run_cache};
}

const Registration kCache(cache_command);

}  // namespace
}  // namespace tindra::cli
