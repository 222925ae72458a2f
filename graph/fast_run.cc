#include "graft/graph/fast_run.h"

#include <cpuid.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "graft/dnn/processor.h"
#include "graft/graph/algorithm_race.h"
#include "graft/graph/hash.h"

namespace graft {
namespace {

// Virtual machines often give processors of different generations one name, so the number from
// their family, model and stepping follows it.
std::string processor_model() {
  constexpr unsigned first_name_leaf = 0x80000002;
  std::array<unsigned, 13> words{};
  for (size_t part = 0; part < 3; ++part) {
    unsigned* at = &words[4 * part];
    __get_cpuid(first_name_leaf + part, at, at + 1, at + 2, at + 3);
  }
  std::string name(reinterpret_cast<const char*>(words.data()));
  std::ranges::replace_if(name, [](char c) { return c < ' '; }, ' ');
  name.erase(name.find_last_not_of(' ') + 1);
  name.erase(0, name.find_first_not_of(' '));
  __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]);
  return cat(name, " (", words[0], ')');
}

// The candidates are part of it, so that a version with a new algorithm times the problem again.
std::string key_of(const Operator& op, const dnn::Operation& operation, const dnn::Problem& problem,
                   std::vector<std::string_view> candidates) {
  std::ranges::sort(candidates);
  std::string details = cat(op.describe().name, problem.lasting_inputs, candidates);
  for (const Attribute& attribute : op.attributes()) details += attribute.to_string();
  return cat(operation.name(), ' ', problem.inputs, " -> ", problem.outputs,
             " threads=", problem.threads, " details=", hash_of_text(details));
}

}  // namespace

std::string fast_run_processor() {
  return cat(processor_model(), ' ', dnn::current_instruction_set());
}

FastRun::FastRun(const CompileOptions& options)
    : path_(options.fast_run_cache), warn_(options.warn) {}

void FastRun::notify(const std::string& message) const {
  if (warn_) warn_(message);
}

void FastRun::load() {
  if (std::exchange(is_loaded_, true) || path_.empty()) return;
  try {
    ChoiceTable table = read_choices(path_);
    if (!table.empty() && !table.contains(processor_)) {
      notify(cat("the fast-run cache ", quote(path_), " has nothing for ", processor_,
                 "; timing afresh"));
    }
    const dnn::ForkBarrier barrier;
    choices_ = std::move(table[processor_]);
  } catch (const FileError& error) {
    notify(cat(error.what(), "; timing afresh"));
  }
}

std::string_view FastRun::choose(const Operator& op, const dnn::Operation& operation,
                                 const dnn::Problem& problem) {
  std::vector<std::string_view> candidates = operation.applicable(problem);
  candidates.pop_back();  // The reference.
  const std::string key = key_of(op, operation, problem, candidates);
  const std::scoped_lock lock(mutex_);
  load();
  if (const auto known = choices_.find(key); known != choices_.end()) {
    const auto named = std::ranges::find(candidates, known->second);
    if (named != candidates.end()) return *named;
  }
  const std::string_view winner = race_algorithms(operation, problem, candidates);
  const dnn::ForkBarrier barrier;
  choices_[key] = unsaved_[key] = winner;
  return winner;
}

void FastRun::save() {
  const std::scoped_lock lock(mutex_);
  const Choices fresh = [&] {
    const dnn::ForkBarrier barrier;
    return std::exchange(unsaved_, {});
  }();
  if (fresh.empty() || path_.empty() || !can_save_) return;
  try {
    add_choices(path_, processor_, fresh);
  } catch (const FileError& error) {
    can_save_ = false;
    notify(cat("fast-run's choices are not saved: ", error.what()));
  }
}

}  // namespace graft
