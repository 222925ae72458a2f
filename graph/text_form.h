// A network as text, one line for each node:
//
//   %0: float32[batch, 3, 8, 8] = input 'x'
//   %1: float32[4, 3, 1, 1] = constant 'w'
//   %2: float32[batch, 4, 8, 8] = Convolution(%0, %1) {strides=[1, 1]} 'conv1' as 'y'
//   return 'y' = %2
#pragma once

#include <string>

#include "graft/graph/network.h"

namespace graft {

/// Variables are numbered in the order of their lines, and attributes that have their default
/// values are left out. A line ends with the node's name, and its outputs' where they are others.
/// Subgraphs follow their nodes, indented. Equal networks give equal text, however they were made.
std::string text_form(const Network& network);

}  // namespace graft
