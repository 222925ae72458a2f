// Reading the values of options. Each function throws on malformed text.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft::command {

int64_t parse_integer(std::string_view text, int64_t low, int64_t high);
/// From 0 to just below `limit`.
double parse_amount(std::string_view text, double limit = 1e30);
/// Bytes, from a positive number of MiB.
size_t parse_mebibytes(std::string_view text);
/// The place of `text` among `names`. Case does not count, and '_' may stand for '-'.
size_t parse_choice(std::string_view text, const std::vector<std::string>& names);
/// Whole numbers from 0, as "3", "0,5" or "[0, 5]".
std::vector<int64_t> parse_indices(std::string_view text);
/// Finite numbers, as "0.5", "1,2,3" or "[1, 2, 3]".
std::vector<float> parse_numbers(std::string_view text);
/// As "1x3x8", "1,3,8", "1×3×8", "[1, 3, 8]" or "(1, 3, 8)". "[]" has rank 0.
TensorShape parse_shape(std::string_view text);

/// Splits "[NAME=]FILE". Either may hold a '=', so a reading whose file exists wins.
std::pair<std::string, std::string> split_named_file(const std::string& text);

}  // namespace graft::command
