#include "graft/tools/command/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "graft/graph/suggestion.h"

namespace graft::command {

struct CommandLine::Parser {
  CLI::App app;
  std::string section = "OPTIONS";
  std::vector<std::function<void()>> requirements;

  // A list takes an argument that follows it for one more of its values.
  std::string swallowing_hint() const {
    for (const CLI::Option* option : app.get_options()) {
      if (option->nonpositional() && option->get_allow_extra_args() && option->count() > 1) {
        return cat("; ", option->get_name(), " takes every word up to the next option");
      }
    }
    return {};
  }

  // A mistyped option explains any other complaint, since its value is taken for an argument.
  void reject_leftovers() const {
    std::vector<std::string> leftovers = app.remaining();
    std::erase(leftovers, "--");
    if (leftovers.empty()) return;
    const std::string& word = leftovers.front();
    if (!word.starts_with('-')) fail<UsageError>("unexpected argument ", quote(word));
    std::vector<std::string> names;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    const std::string typed = word.substr(0, word.find('='));
    fail<UsageError>("unknown option ", quote(typed), suggestion(typed, names));
  }
};

CommandLine::CommandLine(const std::string& name, const std::string& description)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.name(name)->description(description)->allow_extras();
  parser_->app.get_formatter()->label("POSITIONALS", "ARGUMENTS");
  parser_->app.get_formatter()->label("REQUIRED", "");
}

CommandLine::~CommandLine() = default;

void CommandLine::section(std::string title) { parser_->section = std::move(title); }

void CommandLine::argument(const std::string& name, std::string& value, const std::string& help) {
  parser_->app.add_option(name, value, help)->required()->type_name("");
}

void CommandLine::arguments(const std::string& name, std::vector<std::string>& values,
                            const std::string& help) {
  parser_->app.add_option(name, values, help)->required()->type_name("");
}

void CommandLine::flag(const std::string& name, bool& value, const std::string& help) {
  flag(name, [&value] { value = true; }, help);
}

void CommandLine::flag(const std::string& name, const std::function<void()>& take,
                       const std::string& help) {
  parser_->app.add_flag_callback(name, take, help)->group(parser_->section);
}

void CommandLine::option(const std::string& name, const std::string& placeholder,
                         const std::string& help, const Take& take) {
  const Take checked = [name, take](const std::string& value) {
    try {
      GRAFT_CHECK(!value.empty(), "expected a value, got nothing");
      take(value);
    } catch (const Error& error) {
      fail<UsageError>(name, ": ", error.what());
    }
  };
  parser_->app.add_option_function(name, checked, help)
      ->type_name(placeholder)
      ->trigger_on_parse()
      ->group(parser_->section);
}

void CommandLine::option(const std::string& name, const std::string& placeholder,
                         const std::string& help, std::vector<std::string>& values) {
  option(name, placeholder, help, [&values](const std::string& value) { values.push_back(value); });
}

void CommandLine::option(const std::string& name, const std::string& placeholder,
                         const std::string& help, std::string& value) {
  option(name, placeholder, help, [&value](const std::string& text) { value = text; });
}

void CommandLine::list_option(const std::string& name, const std::string& placeholder,
                              const std::string& help, std::vector<std::string>& values) {
  parser_->app.add_option(name, values, help)->type_name(placeholder)->group(parser_->section);
}

size_t CommandLine::nr_declared() const { return parser_->app.get_options().size(); }

bool CommandLine::gives_any(size_t first, size_t end) const {
  const auto options = parser_->app.get_options();
  return std::ranges::any_of(std::span(options).subspan(first, end - first),
                             [](const CLI::Option* option) { return option->count() > 0; });
}

void CommandLine::require(std::function<void()> condition) {
  parser_->requirements.push_back(std::move(condition));
}

void CommandLine::check_requirements() const {
  try {
    for (const auto& condition : parser_->requirements) condition();
  } catch (const Error& error) {
    fail<UsageError>(error.what());
  }
}

bool CommandLine::parse(std::span<const std::string> words) {
  try {
    parser_->app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    std::cout << parser_->app.help();
    return false;
  } catch (const CLI::ParseError& error) {
    parser_->reject_leftovers();
    fail<UsageError>(printable(error.what()), parser_->swallowing_hint());
  }
  parser_->reject_leftovers();
  return true;
}

}  // namespace graft::command
