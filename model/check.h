// Checking a model's results: against stored ones, and optimized against level 0.
#pragma once

#include <filesystem>
#include <optional>

#include "graft/graph/comparison.h"
#include "graft/model/model.h"

namespace graft {

/// The comparison of one output.
struct OutputCheck {
  /// The folder of the stored output, if there is one.
  std::string data_set;
  std::string name;
  Comparison comparison;
};

/// Where an optimized run first departs from level 0.
struct Divergence {
  /// Empty if the graph is still right after every pass. Then a fast kernel is at fault.
  std::string pass;
  /// The first node with a wrong result, as that pass left it. Empty if each is right by itself,
  /// which points at how they share memory.
  std::string node;
  /// Of the kernel at fault.
  std::string algorithm;
  std::string mismatch;

  std::string to_string() const;
};

/// What a check finds.
struct CheckReport {
  std::vector<OutputCheck> outputs;
  /// Only from `check_optimization`.
  std::optional<Divergence> divergence;

  bool passed() const;
};

/// ONNX's tests allow the first two terms, and the third covers the rounding of long sums.
inline constexpr Tolerance case_tolerance{.absolute = 1e-7, .relative = 1e-3, .of_largest = 1e-4};
inline constexpr Tolerance optimization_tolerance{.of_largest = 1e-4};

/// True for a folder with `test_data_set_N` folders in it.
bool is_case(const std::filesystem::path& path);

/// Runs `model` on the files `input_K` of each of a case's data sets, and compares with its files
/// `output_K`. Throws if there are no data sets, or if one has too few or too many files.
CheckReport check_case(Model& model, const std::filesystem::path& folder,
                       const Tolerance& tolerance = case_tolerance);

/// Compares `network` as `options` compile it with level 0. If they differ, it runs the graph as
/// each pass leaves it to find the first fault. Parameters keep their values.
CheckReport check_optimization(const Network& network, const NamedTensors& inputs,
                               const CompileOptions& options = {},
                               const Tolerance& tolerance = optimization_tolerance);

}  // namespace graft
