// Choosing among a Highway function's versions when a kernel is bound, not each time it runs.
#pragma once

#include <hwy/targets.h>

namespace graft::dnn::simd {

/// Makes Highway detect the processor now. Until it has, its tables give a stub that decides anew
/// on each call.
inline void choose_target() {
  if (!hwy::GetChosenTarget().IsInitialized()) {
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  }
}

}  // namespace graft::dnn::simd

/// The version of an HWY_EXPORTed function for the current instruction set.
#define GRAFT_DISPATCH(function) \
  (::graft::dnn::simd::choose_target(), HWY_DYNAMIC_POINTER(function))
