#include "graft/graph/choice_file.h"

#include <dirent.h>
#include <sys/file.h>

#include <fstream>
#include <memory>
#include <optional>
#include <sstream>
#include <thread>

#include "graft/dnn/error.h"
#include "graft/graph/hash.h"
#include "graft/graph/replacing_file.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "graft fast-run ";
constexpr std::string_view first_line = "graft fast-run 1\n";
constexpr uintmax_t largest_file = uintmax_t{256} << 20;

std::string last_line(std::string_view before) { return cat("end ", hash_of_text(before), '\n'); }

// The whole of a cache of this version, or nothing if the file is missing or empty.
std::string text_of(const fs::path& path) {
  const std::string name = quote(path.native());
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) return {};
  if (error) fail<FileError>("cannot read ", name, ": ", error.message());
  if (!fs::is_regular_file(status) || fs::file_size(path, error) > largest_file) {
    fail<FileError>(name, " is no fast-run cache");
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) fail<FileError>("cannot read ", name, ": ", std::generic_category().message(errno));
  std::ostringstream stream;
  stream << file.rdbuf();
  std::string text = stream.str();
  if (text.starts_with(first_line) || first_line.starts_with(text)) return text;
  fail<FileError>(name, text.starts_with(magic) ? " is a fast-run cache of another version"
                                                : " is no fast-run cache");
}

// Nothing if it is damaged.
std::optional<ChoiceTable> parse(const std::string& text) {
  if (text.empty()) return ChoiceTable();
  const size_t end = text.rfind("end ");
  if (end == std::string::npos || text.substr(end) != last_line(text.substr(0, end))) {
    return std::nullopt;
  }
  ChoiceTable table;
  std::istringstream lines(text.substr(first_line.size(), end - first_line.size()));
  for (std::string line; std::getline(lines, line);) {
    const size_t first = line.find('\t');
    const size_t second = line.rfind('\t');
    if (first == second) return std::nullopt;
    table[line.substr(0, first)][line.substr(first + 1, second - first - 1)] =
        line.substr(second + 1);
  }
  return table;
}

std::string to_text(const ChoiceTable& table) {
  std::string text(first_line);
  for (const auto& [processor, choices] : table) {
    for (const auto& [problem, algorithm] : choices) {
      text += cat(processor, '\t', problem, '\t', algorithm, '\n');
    }
  }
  return text + last_line(text);
}

// Writers take turns, so that none drops another's choices. The file itself is replaced, so the
// lock is its folder's. Going without it can lose choices, but never damages the file.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : folder_(opendir(folder.c_str())) {
    constexpr int most_attempts = 1000;
    for (int attempt = 0; folder_ != nullptr && attempt < most_attempts; ++attempt) {
      if (flock(dirfd(folder_.get()), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

 private:
  struct Close {
    // Closing alone would leave it locked by a child that was forked meanwhile.
    void operator()(DIR* folder) const {
      flock(dirfd(folder), LOCK_UN);
      closedir(folder);
    }
  };

  std::unique_ptr<DIR, Close> folder_;
};

}  // namespace

ChoiceTable read_choices(const fs::path& path) {
  std::optional<ChoiceTable> table = parse(text_of(path));
  if (!table) fail<FileError>("the fast-run cache ", quote(path.native()), " is damaged");
  return std::move(*table);
}

void add_choices(const fs::path& path, const std::string& processor, const Choices& choices) {
  // A symbolic link is followed, and not replaced.
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) target = path;
  const FolderLock lock(target.parent_path());
  ChoiceTable table = parse(text_of(path)).value_or(ChoiceTable());
  for (const auto& [problem, algorithm] : choices) table[processor][problem] = algorithm;
  ReplacingFile file(target);
  file.write(to_text(table));
  file.commit();
}

}  // namespace graft
