{
  global: graft_make_hdf5_plotter;
  local: *;
};
