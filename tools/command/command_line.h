// Subcommands, and the words that they take.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graft/dnn/error.h"
#include "graft/tools/command/values.h"

namespace graft::command {

/// A malformed command line, which ends the program with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// One subcommand's words. It keeps the parser's large header out of the other files.
class CommandLine {
 public:
  /// Receives an option's value, and throws if that is malformed.
  using Take = std::function<void(const std::string& value)>;

  CommandLine(const std::string& name, const std::string& description);
  ~CommandLine();

  /// The options that follow stand under this title in the help.
  void section(std::string title);

  void argument(const std::string& name, std::string& value, const std::string& help);
  /// One or more.
  void arguments(const std::string& name, std::vector<std::string>& values,
                 const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);
  void flag(const std::string& name, const std::function<void()>& take, const std::string& help);
  /// It may be repeated, and `take` is called each time.
  void option(const std::string& name, const std::string& placeholder, const std::string& help,
              const Take& take);
  void option(const std::string& name, const std::string& placeholder, const std::string& help,
              std::vector<std::string>& values);
  void option(const std::string& name, const std::string& placeholder, const std::string& help,
              std::string& value);
  /// It takes all the words up to the next option.
  void list_option(const std::string& name, const std::string& placeholder, const std::string& help,
                   std::vector<std::string>& values);

  template <class T>
  void count(const std::string& name, const std::string& help, T& value, int64_t low,
             int64_t high) {
    option(name, "N", help, [=, &value](const std::string& text) {
      value = static_cast<T>(parse_integer(text, low, high));
    });
  }
  /// From 0 to just below `limit`.
  template <class T>
  void amount(const std::string& name, const std::string& placeholder, const std::string& help,
              T& value, double limit = 1e30) {
    option(name, placeholder, help,
           [=, &value](const std::string& text) { value = parse_amount(text, limit); });
  }
  template <class T>
  void choice(const std::string& name, const std::string& help, T& value,
              const std::vector<std::pair<std::string, T>>& choices) {
    std::vector<std::string> names;
    std::string placeholder;
    for (const auto& entry : choices) {
      names.push_back(entry.first);
      placeholder += cat(placeholder.empty() ? "" : "|", entry.first);
    }
    option(name, placeholder, help, [=, &value](const std::string& text) {
      value = choices[parse_choice(text, names)].second;
    });
  }

  size_t nr_declared() const;
  /// Whether the words hold any of the options that were declared between two such counts.
  bool gives_any(size_t first, size_t end) const;

  /// For what can be judged only once all words are known and plug-ins are loaded. Whatever
  /// `condition` throws becomes a `UsageError`.
  void require(std::function<void()> condition);
  void check_requirements() const;

  /// Returns false if the words only asked for the help, which has been printed.
  bool parse(std::span<const std::string> words);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

class Subcommand {
 public:
  virtual ~Subcommand() = default;

  virtual void declare(CommandLine& line) = 0;
  /// Returns the exit status.
  virtual int run() = 0;
};

std::unique_ptr<Subcommand> make_run();
std::unique_ptr<Subcommand> make_grad();
std::unique_ptr<Subcommand> make_bench();
std::unique_ptr<Subcommand> make_check();
std::unique_ptr<Subcommand> make_inspect();
std::unique_ptr<Subcommand> make_convert();
std::unique_ptr<Subcommand> make_train();
std::unique_ptr<Subcommand> make_quantize();
std::unique_ptr<Subcommand> make_list();
std::unique_ptr<Subcommand> make_viz();

}  // namespace graft::command
