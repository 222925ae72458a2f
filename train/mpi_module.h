// The one function that libgraft_mpi.so exports.
#pragma once

#include "graft/train/group.h"

extern "C" void graft_join_mpi(std::shared_ptr<graft::train::Group>& group, double timeout_seconds);
