// The one function that libgraft_hdf5.so exports.
#pragma once

#include <memory>

#include "graft/viz/plotter.h"

extern "C" void graft_make_hdf5_plotter(std::unique_ptr<graft::viz::Plotter>& plotter);
