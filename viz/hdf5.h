// Graphs as Keras HDF5 files, which Netron opens.
#pragma once

#include <memory>

#include "graft/viz/plotter.h"

namespace graft::viz {

/// A plotter whose files hold the graphs and their weights. They are for looking at: Keras cannot
/// run them. It lives in the module libgraft_hdf5.so, so that nothing else links HDF5. Throws
/// `UnsupportedError` if that cannot be loaded.
std::unique_ptr<Plotter> make_hdf5_plotter();

}  // namespace graft::viz
