// Small agreements among the ranks. In a process on its own, each does the obvious.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace tindra::distributed {

// Whether `holds` on any rank.
bool on_any_rank(std::string_view place, bool holds);
// Rank 0's.
std::string from_first_rank(std::string_view place, std::string_view own);
double from_first_rank(std::string_view place, double own);

// Throws ValueError on every rank, quoting the first line that differs, unless all have the same
// `description`. `subject` is a plural, such as "models".
void require_alike(std::string_view place, std::string_view subject, std::string_view description);

// Calls `work`, inside a `Local`, on the first of the ranks that give this `path`: on rank 0 alone
// if all give the same. They all return once it is done, or all throw.
void once_for(const std::string& path, FunctionRef<void()> work);

}  // namespace tindra::distributed
