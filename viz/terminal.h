// A graph as a tree of text, from each output down to the inputs:
//
//   ● Output 'y'  float32[4]
//   ● Add 'sum'  float32[4]
//   ├─● a: Relu  float32[4]
//   │ ○ #1 Input 'x'
//   ● b: #1 Input 'x'  float32[4]
#pragma once

#include "graft/viz/plotter.h"

namespace graft::viz {

/// A node's input with the most behind it follows directly below, and its others branch off, so a
/// chain is not indented. A node with several readers gets a number and is shown once; "○" refers
/// to it.
class TerminalPlotter : public Plotter {
 public:
  std::string render() const override;
};

}  // namespace graft::viz
