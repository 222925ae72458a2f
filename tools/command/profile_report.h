// A profile beside the machine's limits, which these measure for `threads`.
#pragma once

#include "graft/model/profile.h"
#include "graft/tools/command/report.h"

namespace graft::command {

Json profile_json(Profile profile, int threads);

/// Tables by node and by operator.
void print_profile(Profile profile, int threads);

}  // namespace graft::command
