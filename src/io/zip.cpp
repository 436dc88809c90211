#include "io/zip.h"

#include <fcntl.h>

#include <new>

#include "io/text_file.h"
#include "io/zip_api.h"

namespace tindra::io {
namespace {

using libzip::Handle;
using Owned = std::unique_ptr<void, void (*)(void*)>;

// Deflate's shortest code for its longest run.
constexpr std::uint64_t kMostRatio = 1032;

Handle open_archive(const InputFile& file) {
  Descriptor copy(fcntl(file.descriptor().number(), F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_with_errno("cannot be read");
  int error = 0;
  Handle archive = libzip::api().zip_fdopen(copy.number(), 0, &error);
  if (!archive) {
    fail<FileError>("it is truncated or damaged: the zip's list of contents, which comes last, is ",
                    error == libzip::kNoMemory ? "too large" : "missing or inconsistent");
  }
  copy.release();
  return archive;
}

std::string unpack(Handle archive, const ZipReader::Entry& entry) {
  libzip::Stat stat{};
  libzip::api().zip_stat_index(archive, entry.index, 0, &stat);
  if (stat.encryption_method != 0) fail<FileError>("it is encrypted");
  if (stat.comp_method != libzip::kStored && stat.comp_method != libzip::kDeflated) {
    fail<FileError>("it is compressed by method ", stat.comp_method, "; only deflate is read");
  }
  if (entry.size / (stat.comp_method == libzip::kStored ? 1 : kMostRatio) > entry.packed_size) {
    fail<FileError>("it is damaged: ", entry.packed_size, " bytes cannot unpack to ", entry.size);
  }
  const Owned file(libzip::api().zip_fopen_index(archive, entry.index, 0),
                   [](Handle handle) { libzip::api().zip_fclose(handle); });
  if (!file) fail<FileError>("it is damaged (", libzip::api().zip_strerror(archive), ")");

  std::string bytes(entry.size, '\0');
  const std::int64_t count = libzip::api().zip_fread(file.get(), bytes.data(), bytes.size());
  // The checksum is compared when a read meets the end.
  char extra = 0;
  const std::int64_t more = count < 0 ? -1 : libzip::api().zip_fread(file.get(), &extra, 1);
  if (more < 0)
    fail<FileError>("it is damaged (", libzip::api().zip_file_strerror(file.get()), ")");
  if (more > 0 || static_cast<std::uint64_t>(count) != entry.size) {
    fail<FileError>("it is damaged: it does not unpack to the ", entry.size, " bytes declared");
  }
  return bytes;
}

Owned buffer_source(std::string_view bytes) {
  Owned source(libzip::api().zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
               libzip::api().zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

// Noon on a zip's first day, which is in local time.
std::time_t fixed_time() {
  std::tm time{.tm_hour = 12, .tm_mday = 1, .tm_year = 80, .tm_isdst = -1};
  return std::mktime(&time);
}

}  // namespace

const libzip::Api& libzip::api() {
  static const Api zip{
      SharedLibrary({"libzip.so.5", "libzip.so.4"},
                    ".keras and .npz files need libzip, which a build from source does not "
                    "supply. Install libzip-dev with apt, or libzip with dnf or conda ({})")};
  return zip;
}

bool starts_as_zip(std::string_view head) {
  return head.starts_with("PK\3\4") || head.starts_with("PK\5\6");
}

ZipReader::ZipReader(const InputFile& file)
    : archive_(open_archive(file), libzip::api().zip_discard) {
  const std::int64_t count = libzip::api().zip_get_num_entries(archive_.get(), 0);
  if (count > kMostEntries) {
    fail<FileError>("it has ", count, " entries, over the limit of ", kMostEntries);
  }
  std::uint64_t unclaimed = file.size();
  for (std::int64_t i = 0; i < count; ++i) {
    libzip::Stat stat{};
    if (libzip::api().zip_stat_index(archive_.get(), i, 0, &stat) != 0) {
      fail<FileError>("it is damaged (", libzip::api().zip_strerror(archive_.get()), ")");
    }
    // This also stops entries that share their bytes, as those of a zip bomb do.
    if (stat.comp_size > unclaimed) {
      fail<FileError>("it is damaged: its entries declare more bytes than it has");
    }
    unclaimed -= stat.comp_size;
    if (!entries_.emplace(stat.name, Entry{stat.index, stat.size, stat.comp_size}).second) {
      fail<FileError>("it has two entries named ", quote(stat.name));
    }
  }
}

std::string ZipReader::read(const std::string& name, std::uint64_t limit) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail<FileError>("it has no entry ", quote(name));
  return concerning(quote(name), [&] {
    check_size(found->second.size, limit);
    return unpack(archive_.get(), found->second);
  });
}

std::string make_zip(const std::vector<std::pair<std::string, std::string_view>>& members) {
  // libzip writes nothing for an archive with no entries, which is only its closing record.
  if (members.empty()) return "PK\5\6" + std::string(18, '\0');
  const libzip::Api& zip = libzip::api();
  const Owned result = buffer_source({});
  Owned archive(zip.zip_open_from_source(result.get(), libzip::kTruncate, nullptr),
                zip.zip_discard);
  if (!archive) throw std::bad_alloc();
  // The archive takes over a reference to each source that it is given.
  zip.zip_source_keep(result.get());
  const auto check = [&](std::int64_t status) {
    if (status < 0) fail<FileError>("libzip failed: ", zip.zip_strerror(archive.get()));
    return status;
  };
  for (const auto& [name, bytes] : members) {
    const Owned source = buffer_source(bytes);
    const std::int64_t index =
        check(zip.zip_file_add(archive.get(), name.c_str(), source.get(), 0));
    zip.zip_source_keep(source.get());
    check(zip.zip_set_file_compression(archive.get(), index, libzip::kStored, 0));
    check(zip.zip_file_set_mtime(archive.get(), index, fixed_time(), 0));
  }
  check(zip.zip_close(archive.get()));
  [[maybe_unused]] const Handle freed_by_closing = archive.release();

  libzip::Stat stat{};
  if (zip.zip_source_stat(result.get(), &stat) != 0 || zip.zip_source_open(result.get()) != 0) {
    fail<FileError>("libzip cannot read back its archive");
  }
  std::string bytes(stat.size, '\0');
  if (zip.zip_source_read(result.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    fail<FileError>("libzip cannot read back its archive");
  }
  return bytes;
}

}  // namespace tindra::io
