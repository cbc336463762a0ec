#include "ridgeline/text_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "ridgeline/error.h"

namespace ridgeline {

std::string Table(std::vector<TableRow> rows, std::string_view indent) {
  constexpr size_t kMaxWidth = 48;
  std::vector<size_t> widths;
  for (TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = Printable(row[column]);
      widths[column] = std::max(widths[column], std::min(row[column].size(), kMaxWidth));
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      line += fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace ridgeline
