#include "graft/graph/error_context.h"

#include <cxxabi.h>

#include "graft/dnn/error.h"

namespace graft {

void rethrow_at(std::string_view place) {
  try {
    throw;
  } catch (Error& error) {
    error.add_context(place);
    throw;
  } catch (const std::bad_alloc&) {
    fail<OutOfMemoryError>(place, ": out of memory");
  } catch (const std::exception& error) {
    fail(place, ": ", printable(error.what()));
  } catch (const char* text) {
    fail(place, ": ", printable(text != nullptr ? text : ""));
  } catch (const std::string& text) {
    fail(place, ": ", printable(text));
  } catch (const abi::__forced_unwind&) {
    // The thread is being ended, and stopping that would abort the process.
    throw;
  } catch (...) {
    fail(place, ": it threw something that is not a std::exception");
  }
}

}  // namespace graft
