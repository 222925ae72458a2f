// Reading the values of options. Each function throws on malformed text.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft::command {

int64_t parse_integer(std::string_view text, int64_t low, int64_t high);
/// Finite, and at least 0.
double parse_amount(std::string_view text);
/// Finite numbers, as "0.5", "1,2,3" or "[1, 2, 3]".
std::vector<float> parse_numbers(std::string_view text);
/// As "1x3x8", "1,3,8", "[1, 3, 8]" or "(1, 3, 8)". "[]" has rank 0.
TensorShape parse_shape(std::string_view text);

/// Splits "[NAME=]FILE". Either may hold a '=', so a reading whose file exists wins.
std::pair<std::string, std::string> split_named_file(const std::string& text);

}  // namespace graft::command
