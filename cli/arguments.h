// A command line, checked against the flags that a command declares.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tindra/error.h"

namespace tindra::cli {

// The command line is wrong, as opposed to the work having failed.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Flag {
  const char* name;   // Without its dashes, and with '-' between words.
  const char* value;  // What the help calls its value, such as "FILE". Null for a switch.
  const char* help;
  const char* fallback = nullptr;  // The value when it is not given.
};

// Takes `--a-b v` and `--a_b=v`. A switch is `--a`, `--a=true|false`, `--noa` or `--no-a`. Of a
// repeated flag the last counts, and whatever follows `--` is an operand. Every member throws
// UsageError, naming the flag, for a value that is missing or of the wrong form.
class Arguments {
 public:
  // The flags must outlive this.
  Arguments(std::span<const Flag> flags, std::span<const std::string> words);

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }

  // Whether the flag is on the command line.
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] bool is_on(std::string_view name) const;
  // These take the flag's fallback, and so a flag with none is required unless `has` is asked.
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t least,
                                     std::int64_t most = INT32_MAX) const;
  [[nodiscard]] double number(std::string_view name, double least, double most) const;
  [[nodiscard]] std::string choice(std::string_view name,
                                   const std::vector<std::string>& choices) const;

 private:
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] std::size_t declared(std::string_view name) const;
  // Returns whether it used `next`, which is null after the last word.
  bool take_flag(const std::string& word, const std::string* next);

  std::span<const Flag> flags_;
  std::vector<std::optional<std::string>> values_;
  std::vector<std::string> operands_;
};

// Throws a UsageError that says `word` is no known `kind`, and what may have been meant.
[[noreturn]] void fail_unknown(std::string_view kind, std::string_view word,
                               const std::vector<std::string>& known);

}  // namespace tindra::cli
