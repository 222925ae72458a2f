{
  global: graft_join_mpi;
  local: *;
};
