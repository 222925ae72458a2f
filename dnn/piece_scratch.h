#pragma once

#include <cstddef>

namespace graft::dnn {

/// Aligned scratch memory for one piece of `parallel`, while this object lives.
///
/// A share of a workspace was last written by any kernel on any core, and taking its cache lines
/// over can cost as much as the work. So the pool keeps a few megabytes for each of its threads,
/// and lends those instead where they suffice.
class PieceScratch {
 public:
  /// `workspace` has `bytes` for each piece.
  PieceScratch(std::byte* workspace, int piece, size_t bytes);
  ~PieceScratch();
  PieceScratch(const PieceScratch&) = delete;
  PieceScratch& operator=(const PieceScratch&) = delete;

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  bool is_lent_;
};

}  // namespace graft::dnn
