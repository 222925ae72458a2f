#include "graft/graph/registration.h"

#include <exception>
#include <mutex>
#include <set>
#include <vector>

#include "graft/dnn/error.h"

namespace graft {
namespace {

struct Batch {
  std::vector<Registration> registrations;
  std::exception_ptr first_error;

  void fill(const std::function<void()>& body) {
    try {
      body();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  }
};

thread_local Batch* open_batch = nullptr;

}  // namespace

size_t register_together(const std::function<void()>& body) {
  if (open_batch != nullptr) {
    open_batch->fill(body);
    return 0;
  }
  Batch batch;
  open_batch = &batch;
  batch.fill(body);
  open_batch = nullptr;
  if (batch.first_error) std::rethrow_exception(batch.first_error);

  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::set<std::string_view> seen;
  for (const Registration& entry : batch.registrations) {
    GRAFT_CHECK(seen.insert(entry.conflict).second && !entry.is_taken(), entry.conflict);
  }
  for (const Registration& entry : batch.registrations) entry.add();
  return batch.registrations.size();
}

void submit(Registration registration) {
  GRAFT_CHECK(open_batch != nullptr, "expected a registration inside register_together");
  open_batch->registrations.push_back(std::move(registration));
}

}  // namespace graft
