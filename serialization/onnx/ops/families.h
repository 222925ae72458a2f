// The built-in converters. Each family has a source file of its name.
#pragma once

#include "graft/serialization/onnx/converter_table.h"

namespace graft::serialization::onnx {

void add_activations(ConverterTable& table);
void add_attention(ConverterTable& table);
void add_constants(ConverterTable& table);
void add_convolutions(ConverterTable& table);
void add_elementwise(ConverterTable& table);
void add_indexing(ConverterTable& table);
void add_losses(ConverterTable& table);
void add_movement(ConverterTable& table);
void add_normalizations(ConverterTable& table);
void add_pooling(ConverterTable& table);
void add_products(ConverterTable& table);
void add_reductions(ConverterTable& table);
void add_resizing(ConverterTable& table);
void add_recurrent(ConverterTable& table);
void add_selection(ConverterTable& table);
void add_quantization(ConverterTable& table);
void add_random(ConverterTable& table);
void add_sampling(ConverterTable& table);
void add_signals(ConverterTable& table);
void add_shapes(ConverterTable& table);

}  // namespace graft::serialization::onnx
