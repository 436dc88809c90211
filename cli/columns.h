// Choosing the columns of a CSV file, in the order of those that a model was trained on.
#pragma once

#include "data_sources.h"

namespace tindra::cli {

// Positions in `file.names()`.
std::vector<std::size_t> choose_columns(const io::CsvFile& file, const std::string& path,
                                        const Selection& selection);

// Whether `names` has each of `wanted`, of which there are some.
bool has_columns(const Names& names, const Names& wanted);

}  // namespace tindra::cli
