/// @file
/// The tables of the reports for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

using TableRow = std::vector<std::string>;

/// Aligned columns of Printable cells. One very long cell pushes only its own row out of line.
std::string Table(std::vector<TableRow> rows, std::string_view indent = "");

}  // namespace ridgeline
