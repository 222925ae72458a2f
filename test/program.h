// For tests that run a program of the project.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "graft/test/scratch_folder.h"

namespace graft {

struct Outcome {
  /// The exit status, or minus the signal that ended the program.
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the program that the environment variable `variable` names, in `folder` and with no
/// variables set.
inline Outcome run_program(const char* variable, const std::filesystem::path& folder,
                           std::vector<std::string> words) {
  const char* const program = std::getenv(variable);
  GRAFT_CHECK(program != nullptr, "expected a program's path in ", variable);
  words.insert(words.begin(), std::filesystem::absolute(program));
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  const ScratchFolder streams;
  const std::string out = streams / "out";
  const std::string err = streams / "err";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, err.c_str(), O_WRONLY | O_CREAT, 0600);
  // The function that changes the child's folder alone needs glibc 2.29.
  const std::filesystem::path home = std::filesystem::current_path();
  std::filesystem::current_path(folder);
  pid_t child = 0;
  char* no_variables = nullptr;
  const int error =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), &no_variables);
  std::filesystem::current_path(home);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  GRAFT_CHECK(error == 0 && waitpid(child, &status, 0) == child, "cannot run ", words[0]);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(out),
          read_file(err)};
}

}  // namespace graft
