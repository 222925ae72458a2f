// Work that eight threads begin together.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace graft::server {

inline constexpr int nr_threads = 8;

inline void on_all_threads(const std::function<void(int thread)>& work) {
  std::latch start(nr_threads);
  std::vector<std::jthread> threads;
  for (int i = 0; i < nr_threads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(i));
    });
  }
}

}  // namespace graft::server
