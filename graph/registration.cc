#include "graft/graph/registration.h"

#include <algorithm>
#include <exception>
#include <map>
#include <set>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/dnn/locks.h"
#include "graft/graph/name_conflict.h"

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

std::vector<Registration> gather(const std::function<void()>& body) {
  Batch batch;
  open_batch = &batch;
  batch.fill(body);
  open_batch = nullptr;
  if (batch.first_error) std::rethrow_exception(batch.first_error);
  return std::move(batch.registrations);
}

// Without a `key`, nothing is replaced, now or later.
void commit(const std::vector<Registration>& registrations, const std::string* key) {
  static dnn::Mutex mutex;
  static std::map<std::string, std::vector<Registration>> replaceable;
  const std::scoped_lock lock(mutex);
  const std::vector<Registration> earlier =
      key != nullptr ? replaceable[*key] : std::vector<Registration>();
  std::set<std::string_view> seen;
  for (const Registration& entry : registrations) {
    const bool replaces = std::ranges::count(earlier, entry.conflict, &Registration::conflict) > 0;
    if (!seen.insert(entry.conflict).second || (!replaces && entry.is_taken())) {
      fail_name_conflict(entry.conflict);
    }
  }
  for (const Registration& entry : registrations) entry.add();
  for (const Registration& entry : earlier) {
    if (entry.remove && !seen.contains(entry.conflict)) entry.remove();
  }
  if (key != nullptr) replaceable[*key] = registrations;
}

}  // namespace

size_t register_together(const std::function<void()>& body) {
  if (open_batch != nullptr) {
    open_batch->fill(body);
    return 0;
  }
  const std::vector<Registration> registrations = gather(body);
  commit(registrations, nullptr);
  return registrations.size();
}

void register_again(const std::string& key, const std::function<void()>& body) {
  GRAFT_CHECK(open_batch == nullptr, "cannot replace ", key, " while others are being registered");
  commit(gather(body), &key);
}

void submit(Registration registration) {
  GRAFT_CHECK(open_batch != nullptr, "expected a registration inside register_together");
  open_batch->registrations.push_back(std::move(registration));
}

}  // namespace graft
