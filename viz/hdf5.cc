#include "graft/viz/hdf5.h"

#include "graft/graph/module.h"
#include "graft/viz/hdf5_module.h"

namespace graft::viz {

std::unique_ptr<Plotter> make_hdf5_plotter() {
  const auto make = reinterpret_cast<decltype(&graft_make_hdf5_plotter)>(load_module(
      {"viz", "libgraft_hdf5.so", "graft_make_hdf5_plotter", "HDF5 pictures", "the HDF5 library"}));
  std::unique_ptr<Plotter> plotter;
  make(plotter);
  return plotter;
}

}  // namespace graft::viz
