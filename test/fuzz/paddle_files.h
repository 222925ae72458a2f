// A fuzzer's input is one piece, and a Paddle model is two.
#pragma once

#include <string>
#include <string_view>

namespace graft::fuzz {

struct PaddleFiles {
  static constexpr std::string_view separator = "\n--weights--\n";

  static PaddleFiles split(std::string_view bytes) {
    const size_t end = bytes.find(separator);
    if (end == std::string_view::npos) return {std::string(bytes)};
    return {std::string(bytes.substr(0, end)), std::string(bytes.substr(end + separator.size()))};
  }

  std::string joined() const {
    return weights.empty() ? program : program + std::string(separator) + weights;
  }

  std::string program;
  /// If this is empty, the target invents the weights that the program declares.
  std::string weights;
};

}  // namespace graft::fuzz
