#include <algorithm>
#include <iostream>

#include "graft/graph/text_form.h"
#include "graft/model/summary.h"
#include "graft/tools/command/common_options.h"
#include "graft/tools/command/report.h"

namespace graft::command {
namespace {

Json tensors_json(const std::vector<TensorInfo>& infos) {
  Json list = Json::array();
  for (const TensorInfo& info : infos) list.push_back(tensor_json(info.name, info.type));
  return list;
}

Json summary_json(const Network& network, const std::optional<PlanStatistics>& plan) {
  const NetworkSummary summary = summarize(network);
  Json operators = Json::object();
  for (const auto& [name, count] : summary.operators) operators[name] = count;
  return {{"inputs", tensors_json(summary.inputs)},
          {"outputs", tensors_json(summary.outputs)},
          {"metadata", network.metadata},
          {"nodes", summary.nr_nodes},
          {"operators", operators},
          {"weights", summary.nr_weights},
          {"weight_elements", summary.weight_elements},
          {"weight_bytes", summary.weight_bytes},
          {"flops", plan ? Json(plan->flops) : Json()},
          {"arena_bytes", plan ? Json(plan->arena_bytes) : Json()},
          {"live_bytes_bound", plan ? Json(plan->live_bytes_bound) : Json()}};
}

void print_section(std::string_view title, const Table& table) {
  std::cout << title << '\n';
  table.print("  ");
}

void print_tensors(std::string_view title, const std::vector<TensorInfo>& infos) {
  Table table("ll");
  for (const TensorInfo& info : infos) table.add({info.name, info.type.to_string()});
  print_section(title, table);
}

void print_summary(const Network& network, const std::optional<PlanStatistics>& plan) {
  constexpr size_t longest_value = 200;
  const NetworkSummary summary = summarize(network);
  print_tensors("inputs", summary.inputs);
  print_tensors("outputs", summary.outputs);

  Table metadata("ll");
  for (const auto& [key, value] : network.metadata) {
    metadata.add(
        {key, value.substr(0, longest_value) + (value.size() > longest_value ? "..." : "")});
  }
  if (!network.metadata.empty()) print_section("metadata", metadata);

  Table operators("rl");
  for (const auto& [name, count] : summary.operators) operators.add({cat(count), name});
  print_section(cat("operators (", summary.nr_nodes, " nodes)"), operators);

  Table totals("ll");
  totals.add(
      {"weights", cat(count_text(static_cast<double>(summary.weight_elements)), " elements in ",
                      summary.nr_weights, " tensors, ", bytes_text(summary.weight_bytes))});
  if (plan) {
    const char* const rest =
        plan->is_complete ? "" : ", up to the first shape that depends on data";
    totals.add({"FLOPs", cat(count_text(plan->flops), rest)});
    totals.add({"arena", cat(bytes_text(plan->arena_bytes), " (at most ",
                             bytes_text(plan->live_bytes_bound), " is alive at once)", rest)});
  }
  totals.print();
}

class Inspect final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    line.flag("--text", prints_text_, "Print the graph");
    line.flag("--optimized", shows_optimized_, "Show the graph as it runs");
    common_.declare(line, {});
  }

  // Nothing if the model refuses sizes that were only guessed.
  std::optional<PlanStatistics> plan_of(Model& model, const OpenedNetwork& opened) const {
    const bool guesses = std::ranges::any_of(model.inputs(), [&](const TensorInfo& input) {
      return !input.type.shape.is_known() && !opened.files.contains(input.name);
    });
    try {
      model.set_inputs(common_.inputs(opened, Missing::Invent));
      return model.context().statistics();
    } catch (const AbortedError&) {
      throw;
    } catch (const Error& error) {
      if (!guesses) throw;
      note(cat("FLOPs and the arena need --shape: ", error.what()));
      return std::nullopt;
    }
  }

  int run() override {
    const OpenedNetwork opened = common_.open(path_);
    if (prints_text_ && !shows_optimized_ && !common_.json() && !common_.watches_passes()) {
      std::cout << text_form(opened.network);
      return 0;
    }
    Model model(opened.network, common_.compile());
    const Network& shown =
        shows_optimized_ ? model.context().executable()->network() : opened.network;
    if (common_.json()) {
      Json object = summary_json(shown, plan_of(model, opened));
      if (prints_text_) object["text"] = text_form(shown);
      print_json(object);
    } else if (prints_text_) {
      std::cout << text_form(shown);
    } else {
      print_summary(shown, plan_of(model, opened));
    }
    return 0;
  }

  CommonOptions common_;
  std::string path_;
  bool prints_text_ = false;
  bool shows_optimized_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_inspect() { return std::make_unique<Inspect>(); }

}  // namespace graft::command
