#include "graft/tools/command/report.h"

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "graft/dnn/text.h"

namespace graft::command {
namespace {

// In characters of UTF-8.
size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return cat(fixed(value, unit == units.begin() ? 0 : (value < 10 ? 2 : 1)), *unit);
}

}  // namespace

Json shape_json(const Shape& shape) {
  if (!shape.has_rank()) return nullptr;
  Json sizes = Json::array();
  for (const Dim& dim : shape.dims()) {
    const std::string text = dim.to_string();
    sizes.push_back(dim.is_known() ? Json(dim.value()) : (text == "?" ? Json() : Json(text)));
  }
  return sizes;
}

Json tensor_json(const std::string& name, const TensorType& type) {
  return {{"name", name}, {"dtype", cat(type.dtype)}, {"shape", shape_json(type.shape)}};
}

void print_json(const Json& object) {
  std::cout << object.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(alignment_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print(std::string_view indent) const {
  std::vector<size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - width_of(row[i]), ' ');
      line += alignment_[i] == 'r' ? cat(gap, row[i], "  ") : cat(row[i], gap, "  ");
    }
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

std::string fixed(double value, int decimals) {
  return (std::ostringstream() << std::fixed << std::setprecision(decimals) << value).str();
}

std::string significant(double value, int digits) {
  return (std::ostringstream() << std::setprecision(digits) << value).str();
}

std::string bytes_text(size_t bytes) {
  return scaled(static_cast<double>(bytes), 1024, {" B", " KiB", " MiB", " GiB"});
}

std::string count_text(double count) { return scaled(count, 1000, {"", " k", " M", " G", " T"}); }

void note(const std::string& message) { std::cerr << "note: " << message << '\n'; }

}  // namespace graft::command
