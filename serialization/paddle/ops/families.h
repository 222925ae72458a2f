// The converters, which serve both formats. Each family has a source file of its name.
#pragma once

#include <functional>

#include "graft/serialization/paddle/node.h"

namespace graft::serialization::paddle {

/// Builds what an operator computes, and sets its outputs.
using Converter = std::function<void(Node&)>;

struct ConverterTable {
  /// For an operator with one result that matters, in `slot`.
  void add(std::string_view type, std::function<SymbolVar(Node&)> convert,
           std::string_view slot = "Out");

  ByName<Converter> entries;
};

/// Null if there is none for that legacy type.
const Converter* find_converter(std::string_view type);

void add_activations(ConverterTable& table);
void add_constants(ConverterTable& table);
void add_convolutions(ConverterTable& table);
void add_elementwise(ConverterTable& table);
void add_indexing(ConverterTable& table);
void add_movement(ConverterTable& table);
void add_normalizations(ConverterTable& table);
void add_pooling(ConverterTable& table);
void add_products(ConverterTable& table);
void add_recurrent(ConverterTable& table);
void add_reductions(ConverterTable& table);
void add_resampling(ConverterTable& table);
void add_shapes(ConverterTable& table);

}  // namespace graft::serialization::paddle
