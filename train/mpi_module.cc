#include "graft/train/mpi_module.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <thread>

#include "graft/dnn/error.h"

namespace graft::train {
namespace {

// Large enough to hide a message's latency, and small enough to keep MPI's own buffers in cache.
constexpr size_t bucket_size = size_t{1} << 18;
// One bucket is summed while the next ones travel.
constexpr size_t buckets_under_way = 4;

class MpiGroup final : public Group {
 public:
  explicit MpiGroup(double timeout_seconds) : timeout_(timeout_seconds) {
    int has_started = 0;
    int has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    GRAFT_CHECK(has_ended == 0, "MPI has ended in this process, which can join only once");
    owns_mpi_ = has_started == 0;
    int support = 0;
    if (owns_mpi_) check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &support));
    check(MPI_Comm_dup(MPI_COMM_WORLD, &members_));
    check(MPI_Comm_set_errhandler(members_, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(members_, &rank_));
    check(MPI_Comm_size(members_, &size_));
  }
  MpiGroup(const MpiGroup&) = delete;
  MpiGroup& operator=(const MpiGroup&) = delete;

  // Finalizing waits for the others. After a failure the process just ends, and so mpiexec ends
  // them.
  ~MpiGroup() override {
    if (!owns_mpi_ || is_broken_ || std::uncaught_exceptions() > 0) return;
    MPI_Comm_free(&members_);
    MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void sum(std::span<float> values) override {
    GRAFT_CHECK(!is_broken_, "the group has lost a process");
    std::array<MPI_Request, buckets_under_way> requests{};
    requests.fill(MPI_REQUEST_NULL);
    for (size_t bucket = 0; bucket * bucket_size < values.size(); ++bucket) {
      MPI_Request& request = requests[bucket % requests.size()];
      wait(request);
      const std::span<float> rest = values.subspan(bucket * bucket_size);
      const auto count = static_cast<int>(std::min(rest.size(), bucket_size));
      // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): `wait` completes it by testing.
      check(
          MPI_Iallreduce(MPI_IN_PLACE, rest.data(), count, MPI_FLOAT, MPI_SUM, members_, &request));
    }
    for (MPI_Request& request : requests) wait(request);
  }

 private:
  void wait(MPI_Request& request) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    for (int is_done = 0;;) {
      check(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
      if (is_done != 0) return;
      const Clock::duration waited = Clock::now() - start;
      if (waited > timeout_) lose(cat("no answer came in ", timeout_.count(), " seconds"));
      // The one that is late may need this processor.
      if (waited > std::chrono::milliseconds(2)) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }

  void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    const std::string_view message(text.data(), length);
    lose(printable(message.substr(0, message.find('\n'))));
  }

  [[noreturn]] void lose(const std::string& cause) {
    is_broken_ = true;
    fail("process ", rank_, " has lost another process: ", cause);
  }

  std::chrono::duration<double> timeout_;
  MPI_Comm members_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  bool owns_mpi_ = false;
  bool is_broken_ = false;
};

}  // namespace
}  // namespace graft::train

void graft_join_mpi(std::shared_ptr<graft::train::Group>& group, double timeout_seconds) {
  group = std::make_shared<graft::train::MpiGroup>(timeout_seconds);
}
