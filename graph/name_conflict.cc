#include "graft/graph/name_conflict.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "graft/dnn/error.h"

namespace graft {
namespace {

[[noreturn]] void explain_conflict();

std::atomic<std::terminate_handler> programs_handler{nullptr};

// The handler is the program's own again as soon as the error has been dealt with.
struct ExplainingHandler {
  ExplainingHandler() {
    const std::terminate_handler earlier = std::set_terminate(explain_conflict);
    if (earlier != explain_conflict) programs_handler = earlier;
  }
  ExplainingHandler(const ExplainingHandler&) = delete;
  ExplainingHandler& operator=(const ExplainingHandler&) = delete;
  ~ExplainingHandler() {
    if (std::get_terminate() == explain_conflict) std::set_terminate(programs_handler);
  }
};

class NameConflict final : public Error {
 public:
  using Error::Error;

 private:
  std::shared_ptr<ExplainingHandler> handler_ = std::make_shared<ExplainingHandler>();
};

void explain_conflict() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const NameConflict& conflict) {
    std::fprintf(stderr,
                 "graft: %s. Give yours a prefix of its own, as in \"example.scale\", and register "
                 "it in one source file, not in a header.\n",
                 conflict.what());
    std::_Exit(1);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the program's handler reports it.
  }
  programs_handler.load()();
  std::abort();
}

}  // namespace

void fail_name_conflict(const std::string& message) { throw NameConflict(message); }

}  // namespace graft
