#include <chrono>
#include <cmath>
#include <fstream>

#include "graft/model/profile.h"
#include "graft/tools/command/common_options.h"
#include "graft/tools/command/profile_report.h"
#include "graft/tools/command/report.h"
#include "graft/tools/command/train_bench.h"

namespace graft::command {
namespace {

double now_ms() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

// "VmRSS:" is the memory that is resident now, and "VmHWM:" its peak. NaN without /proc.
double resident_mib(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) / 1024;
  }
  return std::nan("");
}

struct Figures {
  Timing timing;
  double load_ms = 0;
  double compile_ms = 0;
  double first_result_ms = 0;
  double added_mib = 0;
  int threads = 0;
  PlanStatistics plan;
  std::vector<float> losses;
};

Json figures_json(const Figures& figures) {
  return {{"median_ms", figures.timing.median_ms},
          {"fastest_ms", figures.timing.fastest_ms},
          {"p90_ms", figures.timing.p90_ms},
          {"runs", figures.timing.nr_runs},
          {"threads", figures.threads},
          {"load_ms", figures.load_ms},
          {"compile_ms", figures.compile_ms},
          {"first_result_ms", figures.first_result_ms},
          {"added_mib", figures.added_mib},
          {"flops", figures.plan.flops},
          {"arena_bytes", figures.plan.arena_bytes},
          {"live_bytes_bound", figures.plan.live_bytes_bound}};
}

void print_figures(const Figures& figures) {
  const Timing& timing = figures.timing;
  Table table("ll");
  table.add({"median", cat(significant(timing.median_ms, 4), " ms (fastest ",
                           significant(timing.fastest_ms, 4), ", 90% within ",
                           significant(timing.p90_ms, 4), ") of ", timing.nr_runs, " runs")});
  table.add({"threads", cat(figures.threads)});
  table.add({"GFLOP/s", fixed(figures.plan.flops / timing.median_ms / 1e6, 1)});
  table.add({"first result",
             cat(fixed(figures.first_result_ms, 1), " ms (loading ", fixed(figures.load_ms, 1),
                 ", compiling ", fixed(figures.compile_ms, 1), ')')});
  table.add({"added memory", cat(fixed(figures.added_mib, 1), " MiB")});
  table.print();
}

class Bench final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    line.amount("--seconds", "S", "How long to time warm runs (default 2)", seconds_);
    line.flag("--profile", profiles_, "Add tables by node and by operator");
    line.option("--trace", "FILE", "Write a Chrome trace of one run", trace_path_);
    training_.declare(line);
    common_.declare(line, {.differentiates = true});
  }

  int run() override {
    // Opened first, so that a bad path is known before the wait.
    const auto trace =
        trace_path_.empty() ? nullptr : serialization::OutputFile::make_fs(trace_path_);

    Figures figures;
    const double resident_before = resident_mib("VmRSS:");
    const double started = now_ms();
    const OpenedNetwork opened = common_.open(path_);
    figures.load_ms = now_ms() - started;
    NamedTensors inputs = common_.inputs(opened, Missing::Invent);
    const double resumed = now_ms();
    std::optional<Model> forward;
    Model& model = training_.is_asked_for()
                       ? training_.compile(opened.network, common_.compile(), inputs)
                       : forward.emplace(opened.network, common_.compile());
    figures.compile_ms = now_ms() - resumed;
    common_.first_run(model, inputs);
    figures.first_result_ms = figures.load_ms + now_ms() - resumed;
    if (training_.is_asked_for()) figures.losses = TrainBench::first_losses(model);
    figures.timing = time_runs(model, inputs, seconds_);
    figures.added_mib = resident_mib("VmHWM:") - resident_before;
    figures.threads = model.context().threads();
    figures.plan = model.context().statistics();

    const Profile costs =
        profiles_ || trace ? profile(model, inputs, profiles_ ? seconds_ : 0) : Profile();
    if (trace) {
      trace->write(costs.chrome_trace());
      trace->commit();
    }
    if (common_.json()) {
      Json object = figures_json(figures);
      if (training_.is_asked_for()) object["losses"] = figures.losses;
      if (profiles_) object["profile"] = profile_json(costs, figures.threads);
      print_json(object);
    } else {
      if (profiles_) print_profile(costs, figures.threads);
      print_figures(figures);
    }
    return 0;
  }

  CommonOptions common_;
  TrainBench training_;
  std::string path_;
  std::string trace_path_;
  double seconds_ = 2;
  bool profiles_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_bench() { return std::make_unique<Bench>(); }

}  // namespace graft::command
