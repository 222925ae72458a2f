#include "graft/serialization/importing/input_options.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/graph/suggestion.h"

namespace graft::serialization {

Shape chosen_shape(const ImportOptions& options, const std::string& name, const Shape& declared,
                   const std::function<void(const std::string&)>& warn) {
  const auto given = options.shapes.find(name);
  if (given == options.shapes.end()) return declared;
  const Shape& shape = given->second;
  GRAFT_CHECK(!shape.has_rank() || !declared.has_rank() || shape.rank() == declared.rank(),
              "expected a shape like ", declared, ", got ", shape);
  if (differ(shape, declared)) {
    warn(cat("the input ", quote(name), " is declared as ", declared, " and given as ", shape));
  }
  return shape;
}

void check_input_names(const ImportOptions& options, const std::vector<std::string>& names) {
  const auto check = [&](const std::string& name) {
    GRAFT_CHECK(std::ranges::count(names, name) > 0, "there is no input named ", quote(name),
                suggestion(name, names));
  };
  for (const auto& entry : options.shapes) check(entry.first);
  for (const auto& entry : options.dtypes) check(entry.first);
}

}  // namespace graft::serialization
