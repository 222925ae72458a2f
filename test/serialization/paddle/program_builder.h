// Writes small legacy programs and their weights byte by byte, independently of the importer.
#pragma once

#include <variant>

#include "graft/model/model.h"
#include "graft/serialization/paddle/import.h"
#include "test/scratch_folder.h"

namespace graft::paddle_test {

using Sizes = std::vector<int64_t>;

/// An attribute that names a variable.
struct Variable {
  std::string name;
};

using Attributes =
    std::map<std::string, std::variant<int, bool, float, std::string, Sizes, Variable>>;
using Slots = std::map<std::string, std::string>;

/// A float32 tensor as a file of weights holds it.
std::string record(const Sizes& sizes, const std::vector<float>& elements);

class ProgramBuilder {
 public:
  /// `type` is Paddle's number for the element type; 5 is float32.
  ProgramBuilder& input(const std::string& name, const Sizes& sizes, int type = 5);
  ProgramBuilder& weight(const std::string& name, const Sizes& sizes,
                         const std::vector<float>& elements);
  ProgramBuilder& add(const std::string& type, const Slots& inputs, const Slots& outputs,
                      const Attributes& attributes = {});
  ProgramBuilder& output(const std::string& name);

  std::string program() const;
  std::string weights() const;
  Network import(const serialization::ImportOptions& options = {}) const;

 private:
  std::string variables_;
  std::string operators_;
  std::map<std::string, std::string> records_;
  int nr_inputs_ = 0;
  int nr_outputs_ = 0;
};

inline std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

std::vector<HostTensorND> run(const Network& network, const std::vector<HostTensorND>& inputs,
                              int level = 2);

/// How many nodes of each type the network has once it is optimized.
std::map<std::string, int> optimized_types(const Network& network);

/// The folder of one of the cases that Paddle wrote for these tests.
inline std::filesystem::path own_case(const std::string& name) {
  return "test/serialization/paddle/cases/" + name;
}

}  // namespace graft::paddle_test
