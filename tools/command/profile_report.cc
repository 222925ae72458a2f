#include "graft/tools/command/profile_report.h"

#include <iostream>

namespace graft::command {
namespace {

const char* limit_of(const Cost& cost) {
  return cost.arithmetic_ms > cost.memory_ms ? "arithmetic" : "bandwidth";
}

Json cost_json(const Cost& cost) {
  return {{"operator", cost.op},
          {"algorithm", cost.algorithm},
          {"ms", cost.ms},
          {"share", cost.share},
          {"gflops_per_second", cost.gflops_per_second()},
          {"gigabytes_per_second", cost.gigabytes_per_second()},
          {"limit", limit_of(cost)},
          {"share_of_limit", cost.share_of_limit()}};
}

Json limits_json(const dnn::MachineLimits& limits) {
  Json bandwidths = Json::object();
  for (const auto& level : limits.levels) bandwidths[level.name] = level.gigabytes_per_second;
  return {{"instruction_set", limits.instruction_set},
          {"gflops_per_second", limits.gflops_per_second},
          {"int8_gops_per_second", limits.int8_gops_per_second},
          {"gigabytes_per_second", bandwidths}};
}

std::vector<std::string> cost_row(const Cost& cost, std::initializer_list<std::string> more) {
  std::vector<std::string> row = {cost.op,
                                  cost.algorithm,
                                  fixed(cost.ms, 3),
                                  fixed(cost.share * 100, 1) + '%',
                                  cost.flops > 0 ? fixed(cost.gflops_per_second(), 1) : "",
                                  fixed(cost.gigabytes_per_second(), 1),
                                  fixed(cost.share_of_limit() * 100, 0) + '%',
                                  limit_of(cost)};
  row.insert(row.end(), more);
  return row;
}

void print_limits(const dnn::MachineLimits& limits) {
  std::cout << "limits with " << limits.instruction_set << ": "
            << fixed(limits.gflops_per_second, 0) << " GFLOP/s, "
            << fixed(limits.int8_gops_per_second, 0) << " GOP/s in int8";
  for (const auto& level : limits.levels) {
    std::cout << ", " << level.name << ' ' << fixed(level.gigabytes_per_second, 0) << " GB/s";
  }
  std::cout << "\n\n";
}

}  // namespace

Json profile_json(Profile profile, int threads) {
  const dnn::MachineLimits limits = dnn::measure_machine_limits(threads);
  profile.compare_with(limits);
  Json operators = Json::array();
  for (const Cost& cost : profile.operators) {
    operators.push_back(cost_json(cost));
    operators.back()["nodes"] = cost.nr_nodes;
  }
  Json nodes = Json::array();
  for (const NodeCost& cost : profile.nodes) {
    nodes.push_back({{"name", cost.name}, {"shape", shape_json(cost.output_shape)}});
    nodes.back().update(cost_json(cost));
  }
  return {{"operators", operators}, {"nodes", nodes}, {"limits", limits_json(limits)}};
}

void print_profile(Profile profile, int threads) {
  const dnn::MachineLimits limits = dnn::measure_machine_limits(threads);
  profile.compare_with(limits);
  Table nodes("llrrrrrllll");
  nodes.add({"operator", "algorithm", "ms", "share", "GFLOP/s", "GB/s", "reaches", "of limit",
             "output", "inputs", "node"});
  for (const NodeCost& cost : profile.nodes) {
    std::string shapes;
    for (size_t i = 0; i < std::min<size_t>(cost.input_shapes.size(), 2); ++i) {
      shapes += cat(cost.input_shapes[i], ' ');
    }
    nodes.add(cost_row(cost, {cost.output_shape.to_string(), shapes, cost.name}));
  }
  Table operators("llrrrrrlr");
  operators.add(
      {"operator", "algorithm", "ms", "share", "GFLOP/s", "GB/s", "reaches", "of limit", "nodes"});
  for (const Cost& cost : profile.operators) operators.add(cost_row(cost, {cat(cost.nr_nodes)}));
  for (const Table* table : {&nodes, &operators}) {
    table->print();
    std::cout << '\n';
  }
  print_limits(limits);
}

}  // namespace graft::command
