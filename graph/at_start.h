// Internal. Calls that the registration macros make as the program starts.
#pragma once

#define GRAFT_DETAIL_AT_START(call) GRAFT_DETAIL_AT_START_AS(__COUNTER__, call)
#define GRAFT_DETAIL_AT_START_AS(number, call) GRAFT_DETAIL_FLAG(number) = (call, true)
#define GRAFT_DETAIL_FLAG(number) [[maybe_unused]] static const bool graft_started_##number
