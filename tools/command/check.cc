#include "graft/model/check.h"

#include <iostream>

#include "graft/tools/command/common_options.h"
#include "graft/tools/command/report.h"
#include "graft/tools/command/values.h"

namespace graft::command {
namespace {

struct Verdict {
  std::string path;
  bool has_stored_outputs = false;
  CheckReport report;
  // Why it could not be checked.
  std::string error;

  bool passed() const { return error.empty() && report.passed(); }
};

Json verdict_json(const Verdict& verdict) {
  Json outputs = Json::array();
  for (const auto& [data_set, name, comparison] : verdict.report.outputs) {
    outputs.push_back({{"name", name},
                       {"largest_error", comparison.largest_error},
                       {"largest_expected", comparison.largest_expected}});
    if (!data_set.empty()) outputs.back()["data_set"] = data_set;
    if (comparison.mismatch) outputs.back()["mismatch"] = *comparison.mismatch;
  }
  Json object = {{"path", verdict.path}, {"passed", verdict.passed()}, {"outputs", outputs}};
  if (!verdict.error.empty()) object["error"] = verdict.error;
  if (const auto& found = verdict.report.divergence) {
    object["divergence"] = {{"pass", found->pass},
                            {"node", found->node},
                            {"algorithm", found->algorithm},
                            {"mismatch", found->mismatch}};
  }
  return object;
}

void print_verdict(const Verdict& verdict) {
  std::cout << (verdict.passed() ? "ok      " : "FAILED  ") << printable(verdict.path);
  double worst = 0;
  for (const auto& [data_set, name, comparison] : verdict.report.outputs) {
    if (comparison.largest_expected > 0) {
      worst = std::max(worst, comparison.largest_error / comparison.largest_expected);
    }
    if (!comparison.mismatch) continue;
    std::cout << "\n  " << (data_set.empty() ? "" : printable(data_set) + ", ") << "output "
              << quote(name) << ": " << *comparison.mismatch;
  }
  if (verdict.passed()) {
    std::cout << "  (off " << (verdict.has_stored_outputs ? "the stored outputs" : "level 0")
              << " by " << significant(worst, 2) << " of the largest)";
  }
  if (verdict.report.divergence) std::cout << "\n  " << verdict.report.divergence->to_string();
  std::cout << '\n' << std::flush;
}

class Check final : public Subcommand {
  void declare(CommandLine& line) override {
    line.arguments("CASE", paths_, "A folder with a model and test_data_set_N folders, or a model");
    line.option(
        "--rtol", "X", "Allow this share of each expected value, in place of the default",
        [this](const std::string& value) { given_tolerance().relative = parse_amount(value); });
    line.option(
        "--atol", "X", "Allow this difference, in place of the default",
        [this](const std::string& value) { given_tolerance().absolute = parse_amount(value); });
    common_.declare(line, {});
  }

  Tolerance& given_tolerance() { return tolerance_ ? *tolerance_ : tolerance_.emplace(); }

  Verdict check(const std::string& path) const {
    Verdict verdict{path};
    try {
      verdict.has_stored_outputs = !common_.chooses_tensors() && is_case(path);
      const OpenedNetwork opened = common_.open(path);
      if (verdict.has_stored_outputs) {
        Model model(opened.network, common_.compile());
        common_.watch_algorithms(model, [&] {
          verdict.report = check_case(model, path, tolerance_.value_or(case_tolerance));
        });
      } else {
        const NamedTensors inputs = common_.inputs(opened, Missing::Invent);
        verdict.report = check_optimization(opened.network, inputs, common_.compile(),
                                            tolerance_.value_or(optimization_tolerance));
        if (verdict.report.passed() && !common_.compile().preferred_algorithms.empty()) {
          Model model(opened.network, common_.compile());
          common_.first_run(model, inputs);
        }
      }
    } catch (const DeadlineError&) {
      throw;  // No later case would fare better.
    } catch (const Error& error) {
      verdict.error = error.what();
    }
    return verdict;
  }

  int run() override {
    Json results = Json::array();
    size_t nr_failed = 0;
    for (const std::string& path : paths_) {
      const Verdict verdict = check(path);
      if (!verdict.passed()) ++nr_failed;
      if (common_.json()) {
        results.push_back(verdict_json(verdict));
      } else {
        print_verdict(verdict);
      }
      if (!verdict.error.empty()) std::cerr << "graft: " << verdict.error << '\n';
    }
    const size_t nr_passed = paths_.size() - nr_failed;
    if (common_.json()) {
      print_json({{"passed", nr_passed}, {"failed", nr_failed}, {"results", results}});
    } else if (paths_.size() > 1) {
      std::cout << nr_passed << " passed, " << nr_failed << " failed\n";
    }
    return nr_failed == 0 ? 0 : 1;
  }

  CommonOptions common_;
  std::vector<std::string> paths_;
  std::optional<Tolerance> tolerance_;
};

}  // namespace

std::unique_ptr<Subcommand> make_check() { return std::make_unique<Check>(); }

}  // namespace graft::command
