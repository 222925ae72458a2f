// What the tests of the `.graft` format save and load.
#pragma once

#include "graft/graph/operator.h"
#include "graft/serialization/graft_file.h"

namespace graft::serialization {

struct EveryKindParam {
  bool flag = false;
  int64_t integer = 0;
  double real = 1;
  std::string text;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  HostTensorND tensor;
  Subgraph body;

  void fields(auto&& field) {
    field("flag", flag);
    field("integer", integer);
    field("real", real);
    field("text", text);
    field("integers", integers);
    field("reals", reals);
    field("texts", texts);
    field("tensor", tensor);
    field("body", body);
  }
};

/// Gives its input twice, and has an attribute of every kind.
class EveryKind final : public OperatorOf<EveryKind, EveryKindParam> {
 public:
  static constexpr Signature signature{"test.EveryKind", "x", "Its input, twice.", 2};
  using OperatorOf::insert;
  using OperatorOf::OperatorOf;

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override {
    return {inputs.type(0), inputs.type(0)};
  }
  Implementation bind(const Binder& /*binder*/) const override { return View{{0, 0}}; }
};

/// y = (x w + bias) + (x w + bias) + 3 for x of [batch, 2], w = [[1, 2], [3, 4]] and
/// bias = [10, 20], with every feature of the format. data/version_1.graft holds it.
Network sample_network();

/// Runs a network of one input, and returns its first output.
std::vector<float> run_on(const Network& network, const HostTensorND& input);

std::vector<uint8_t> to_bytes(const Network& network);
Network from_bytes(const std::vector<uint8_t>& bytes, const LoadOptions& options = {});

}  // namespace graft::serialization
