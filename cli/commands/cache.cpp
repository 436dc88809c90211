// tindra cache
#include "command.h"
#include "core/format.h"
#include "runtime/disk_cache.h"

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
  TextTable table;
  if (clears) {
    json = json.with("removed",
                     Json::object({{"entries", removed.entries}, {"bytes", removed.bytes}}));
    table.push_back({"Removed", cat(removed.entries, " (", size_text(removed.bytes), ")")});
  }
  table.push_back({"Entries", cat(usage.entries)});
  table.push_back({"Size", cat(size_text(usage.bytes), " of at most ", size_text(cache.limit()))});
  if (!refusal.empty()) table.push_back({"Ignored", refusal});
  return {json, cat("Kernel cache in ", cache.folder(), '\n', format_table("<<", table))};
}

const Registration kCache(
    {"cache",
     "[clear]",
     0,
     1,
     "Show the size of the kernel cache, or clear it",
     "TINDRA_CACHE_DIR moves the cache. Clearing removes only the files that Tindra made, and\n"
     "is safe while other processes use them.\n",
     {},
     run_cache});

}  // namespace
}  // namespace tindra::cli
