// What subcommands print: tables and JSON on standard output, and messages on standard error.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "graft/graph/shape.h"

namespace graft::command {

using Json = nlohmann::ordered_json;

/// An object with a tensor's name, type and shape. A size that is not known is its name or null.
Json tensor_json(const std::string& name, const TensorType& type);
Json shape_json(const Shape& shape);
void print_json(const Json& object);

/// Columns as wide as their cells, which may hold any text.
class Table {
 public:
  /// One letter for each column: 'l' aligns it left, and 'r' right.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(std::vector<std::string> cells);
  void print(std::string_view indent = "") const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

std::string fixed(double value, int decimals);
std::string significant(double value, int digits);
/// As "12 B" or "44.6 MiB".
std::string bytes_text(size_t bytes);
/// As "950" or "11.7 M".
std::string count_text(double count);

/// Writes "note: `message`" to standard error.
void note(const std::string& message);

}  // namespace graft::command
