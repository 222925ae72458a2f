#include "graft/python/keywords.h"

#include "graft/graph/suggestion.h"

namespace graft::python {

nb::object Keywords::take(const char* name) {
  known_.emplace_back(name);
  return left_.attr("pop")(name, nb::none());
}

void Keywords::read(const char* name, const std::function<void(nb::handle)>& convert) {
  const nb::object value = take(name);
  try {
    if (!value.is_none()) with_python([&] { convert(value); });
  } catch (Error& error) {
    error.add_context(cat("the option ", quote(name)));
    throw;
  }
}

size_t Keywords::choose(nb::handle value, std::span<const std::string_view> names) {
  const auto given = from_python<std::string>(value);
  const auto found = std::ranges::find(names, given);
  GRAFT_CHECK(found != names.end(), "expected one of ", names, ", got ", quote(given));
  return found - names.begin();
}

void Keywords::finish() const {
  if (left_.empty()) return;
  const auto name = from_python<std::string>((*left_.begin()).first);
  throw nb::type_error(cat("there is no option ", quote(name), suggestion(name, known_)).c_str());
}

CompileOptions take_compile_options(Keywords& keywords) {
  CompileOptions options;
  keywords.take("threads", options.threads);
  keywords.take("opt_level", options.graph_opt_level);
  keywords.take("preferred_algorithms", options.preferred_algorithms);
  keywords.take("disabled_passes", options.disabled_passes);
  keywords.take("freeze_parameters", options.freeze_parameters);
  keywords.take("plan_cache_bytes", options.plan_cache_bytes);
  keywords.take("activation_budget", options.activation_budget);
  keywords.take("fast_run", options.fast_run);
  keywords.take("fast_run_cache", options.fast_run_cache);
  options.warn = warn;
  return options;
}

serialization::PictureOptions take_picture_options(Keywords& keywords) {
  serialization::PictureOptions options;
  keywords.take("mean", options.mean);
  keywords.take("std", options.std);
  keywords.take("white", options.white);
  keywords.take("bgr", options.bgr);
  return options;
}

}  // namespace graft::python
