// Small networks to draw.
#pragma once

#include <array>

#include "graft/opr/add.h"
#include "graft/opr/composite.h"
#include "graft/opr/convolution.h"
#include "graft/opr/io.h"
#include "graft/viz/parser.h"

namespace graft::viz {

inline SymbolVar input(ComputingGraph& graph, const std::string& name, const Shape& shape = {4}) {
  return opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, shape}, name);
}

inline Network network_of(const std::shared_ptr<ComputingGraph>& graph, SymbolVar output,
                          const std::string& name = "y") {
  Network network = Network::of({output});
  network.graph = graph;
  network.outputs[0].name = name;
  return network;
}

/// y = conv(x, w) + x, with w = [1, 2, 3, 4].
inline Network residual_block(const std::string& conv_name = "conv") {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x", {Dim::named("batch"), 2, 8, 8});
  const SymbolVar w =
      opr::ImmutableTensor::make(*graph, HostTensorND::of<float>({2, 2, 1, 1}, {1, 2, 3, 4}), "w");
  const SymbolVar conv = opr::Convolution::make(x, w, {}, conv_name);
  return network_of(graph, opr::Add::make(conv, x, {.m = 3}, "sum"));
}

/// Its input, its weight, its one operator and its output are all called `name`.
inline Network all_named(const std::string& name) {
  const auto graph = ComputingGraph::make();
  const SymbolVar w = opr::ImmutableTensor::make(*graph, HostTensorND::zeros({4}), name);
  return network_of(graph, opr::Add::make(input(*graph, name), w, {}, name), name);
}

/// Each of `depth` levels holds the next one twice, and the last is x + x.
inline Network nested(int depth) {
  auto graph = ComputingGraph::make();
  SymbolVar x = input(*graph, "x");
  if (depth == 0) return network_of(graph, opr::Add::make(x, x));
  const Subgraph body(nested(depth - 1));
  x = opr::Composite::make({x}, {"block", body}, "first")[0];
  return network_of(graph, opr::Composite::make({x}, {"block", body}, "second")[0]);
}

template <class AnyPlotter>
std::string rendered(const Network& network, AnyPlotter&& plotter,
                     const Parser& parser = DefaultParser()) {
  plot(network, plotter, parser);
  return plotter.render();
}

/// Names, and how a reader must see them.
inline const std::array<std::pair<std::string, std::string>, 8> hostile_names = {{
    {R"(a"]; evil [label="b)", R"(a"]; evil [label="b)"},
    {"<script>alert(1)</script></td>", "<script>alert(1)</script></td>"},
    {"&amp; &#60; & ]]> {a|b}", "&amp; &#60; & ]]> {a|b}"},
    {R"(\N \G \n \l \\ end\)", R"(\N \G \n \l \\ end\)"},
    {"\x1b[31mred\r\nline", R"(\x1b[31mred\x0d\x0aline)"},
    {std::string("nul\0\xff\xc0", 6), R"(nul\x00\xff\xc0)"},
    {"größe 卷积", "größe 卷积"},
    {std::string(60, 'n'), std::string(60, 'n')},
}};

}  // namespace graft::viz
