// For tests that run a program of the project.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "graft/test/scratch_folder.h"

namespace graft {

struct Outcome {
  /// The exit status, or minus the signal that ended the program.
  int status = 0;
  std::string out;
  std::string err;
};

/// Those of this process, and then a null.
inline std::vector<char*> sanitizer_variables() {
  std::vector<char*> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.substr(0, text.find('=')).ends_with("SAN_OPTIONS")) variables.push_back(*entry);
  }
  variables.push_back(nullptr);
  return variables;
}

/// The program that the environment variable `variable` names, started in `folder` and with no
/// variables set but the sanitizers'. It is ended with this object, unless it was waited for.
class RunningProgram {
 public:
  RunningProgram(const char* variable, const std::filesystem::path& folder,
                 std::vector<std::string> words) {
    const char* const program = std::getenv(variable);
    GRAFT_CHECK(program != nullptr, "expected a program's path in ", variable);
    words.insert(words.begin(), std::filesystem::absolute(program));
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

    const std::string out = streams_ / "out";
    const std::string err = streams_ / "err";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, out.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, 2, err.c_str(), O_WRONLY | O_CREAT, 0600);
    // The function that changes the child's folder alone needs glibc 2.29.
    const std::filesystem::path home = std::filesystem::current_path();
    std::filesystem::current_path(folder);
    std::vector<char*> variables = sanitizer_variables();
    const int error =
        posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), variables.data());
    std::filesystem::current_path(home);
    posix_spawn_file_actions_destroy(&actions);
    GRAFT_CHECK(error == 0, "cannot run ", words[0]);
  }
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  ~RunningProgram() {
    if (id_ != 0 && kill(id_, SIGTERM) == 0) waitpid(id_, nullptr, 0);
  }

  pid_t id() const { return id_; }

  Outcome wait() {
    int status = 0;
    GRAFT_CHECK(waitpid(std::exchange(id_, 0), &status, 0) > 0, "cannot wait for the program");
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
            read_file(streams_ / "out"), read_file(streams_ / "err")};
  }

 private:
  ScratchFolder streams_;
  pid_t id_ = 0;
};

inline Outcome run_program(const char* variable, const std::filesystem::path& folder,
                           std::vector<std::string> words) {
  return RunningProgram(variable, folder, std::move(words)).wait();
}

}  // namespace graft
