#include "graft/opr/body_building.h"

#include "graft/opr/grad.h"

namespace graft::opr {

SymbolVarArray joined(std::initializer_list<SymbolVarArray> lists) {
  SymbolVarArray all;
  for (const SymbolVarArray& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<TensorType> types_of(const SymbolVarArray& vars) {
  std::vector<TensorType> types;
  for (const SymbolVar var : vars) types.push_back(var.type());
  return types;
}

std::vector<size_t> real_places(std::span<const SymbolVar> vars, size_t first) {
  std::vector<size_t> places;
  for (size_t i = first; i < vars.size(); ++i) {
    if (vars[i] && is_floating(vars[i].dtype())) places.push_back(i);
  }
  return places;
}

SymbolVarArray picked(std::span<const SymbolVar> vars, const std::vector<size_t>& places) {
  SymbolVarArray result;
  for (const size_t place : places) result.push_back(vars[place]);
  return result;
}

// A subgraph's inputs are independent of one another.
SymbolVarArray partial_gradients(const BodyBuilder& function, const SymbolVarArray& inputs,
                                 std::span<const SymbolVar> seeds,
                                 const std::vector<size_t>& places) {
  const std::vector<size_t> seeded = real_places(seeds);
  const SymbolVarArray all = joined({inputs, picked(seeds, seeded)});
  const auto gradients = [&](const SymbolVarArray& own) {
    const auto first_seed = own.begin() + std::ssize(inputs);
    return grad(picked(function({own.begin(), first_seed}), seeded), {first_seed, own.end()},
                picked(own, places));
  };
  return make_subgraph(types_of(all), gradients).apply(all);
}

}  // namespace graft::opr
