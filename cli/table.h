// Aligned columns for a terminal.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tindra::cli {

class Table {
 public:
  // A letter for each column: 'l' aligns it on the left, and 'r' on the right.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  // A row may lack its last cells.
  void add(std::vector<std::string> row);
  // Indented by two spaces.
  [[nodiscard]] std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tindra::cli
