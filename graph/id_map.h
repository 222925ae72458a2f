// A map from small numbers to pointers, whose cost follows what it holds and not the largest
// number.
#pragma once

#include <array>
#include <cstddef>
#include <forward_list>

namespace graft {

/// A tree with a digit of the number at each level. A map may continue an older one, and then
/// shares the pages that it does not change.
template <class T>
class IdMap {
 public:
  IdMap() = default;
  /// Starts with the entries of `older`, which must outlive every use of this map unchanged.
  explicit IdMap(const IdMap* older) {
    if (older == nullptr) return;
    root_ = older->root_;
    root_shift_ = older->root_shift_;
    generation_ = older->generation_ + 1;
  }
  IdMap(const IdMap&) = delete;
  IdMap& operator=(const IdMap&) = delete;

  /// Null if there is no such entry.
  T* find(size_t id) const {
    const Page* page = (id >> root_shift_) < width ? root_ : nullptr;
    for (int shift = root_shift_; shift > 0 && page != nullptr; shift -= digit_bits) {
      page = page->entries[(id >> shift) % width].page;
    }
    return page != nullptr ? page->entries[id % width].value : nullptr;
  }

  void set(size_t id, T* value) {
    for (; (id >> root_shift_) >= width; root_shift_ += digit_bits) {
      if (root_ == nullptr) continue;
      Page* higher = own(nullptr, false);
      higher->entries[0].page = root_;
      root_ = higher;
    }
    Page* page = root_ = own(root_, root_shift_ == 0);
    for (int shift = root_shift_; shift > 0; shift -= digit_bits) {
      Page*& lower = page->entries[(id >> shift) % width].page;
      page = lower = own(lower, shift == digit_bits);
    }
    page->entries[id % width].value = value;
  }

  /// Of the pages that are its own.
  size_t bytes() const { return nr_pages_ * (sizeof(Page) + 3 * sizeof(void*)); }

 private:
  static constexpr int digit_bits = 4;
  static constexpr size_t width = size_t{1} << digit_bits;

  struct Page {
    // The lowest level holds the values.
    union Entry {
      Page* page;
      T* value;
    };

    std::array<Entry, width> entries;
    size_t generation;
  };

  // `page`, or a copy of it that this map may change.
  Page* own(Page* page, bool is_lowest) {
    if (page != nullptr && page->generation == generation_) return page;
    using Entry = typename Page::Entry;
    Page& made = pages_.emplace_front();
    ++nr_pages_;
    made.generation = generation_;
    if (page != nullptr) {
      made.entries = page->entries;
    } else {
      made.entries.fill(is_lowest ? Entry{.value = nullptr} : Entry{.page = nullptr});
    }
    return &made;
  }

  Page* root_ = nullptr;
  int root_shift_ = 0;
  size_t generation_ = 0;
  std::forward_list<Page> pages_;
  size_t nr_pages_ = 0;
};

}  // namespace graft
