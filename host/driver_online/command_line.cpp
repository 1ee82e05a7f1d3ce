#include "host/driver_online/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <cmath>

#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

template <class Number>
std::optional<Number> number_from(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Every value stays text and is one word, so that `-R 0 1 10` is an axis and two positionals.
CLI::Option* declare_flag(CLI::App& app, const FlagSpec& spec) {
  const std::string help = spec.help;
  if (*spec.value == '\0') return app.add_flag(spec.names, help)->disable_flag_override();
  CLI::Option* option = app.add_option(spec.names, CLI::callback_t(), help)->type_name(spec.value);
  if (*spec.names == '-') option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return option;
}

}  // namespace

i64 FlagValue::integer(i64 lowest, i64 highest) const {
  const auto number = number_from<i64>(text);
  if (number && *number >= lowest && *number <= highest) return *number;
  if (highest == std::numeric_limits<i64>::max()) {
    refuse_as_not("a whole number that does not overflow 64 bits");
  }
  refuse_as_not(fmt::format("a whole number from {} to {}", lowest, highest));
}

bool FlagValue::is_integer() const { return number_from<i64>(text).has_value(); }

double FlagValue::real() const {
  const auto number = number_from<double>(text);
  if (!number || !std::isfinite(*number)) refuse_as_not("a finite number");
  return *number;
}

bool FlagValue::choice(std::string_view off, std::string_view on) const {
  if (text != off && text != on) refuse_as_not(fmt::format("{} or {}", off, on));
  return text == on;
}

std::vector<FlagValue> FlagValue::items() const {
  std::vector<FlagValue> found;
  for (std::size_t start = 0; start <= text.size() && !text.empty();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    found.push_back({flag, text.substr(start, end - start)});
    start = end + 1;
  }
  return found;
}

std::vector<i64> FlagValue::integers() const {
  std::vector<i64> numbers;
  for (const FlagValue& item : items()) numbers.push_back(item.integer());
  return numbers;
}

void FlagValue::refuse_as_not(std::string_view expected) const {
  refuse("{}: '{}' is not {}", flag, text, expected);
}

CommandLine::CommandLine(std::string_view summary, std::span<const FlagSpec> specs,
                         std::span<const char* const> words) {
  CLI::App app{std::string(summary)};
  app.get_formatter()->column_width(38);
  std::map<std::string, const CLI::Option*> options;
  for (const FlagSpec& spec : specs) {
    const std::string names = spec.names;
    options[names.substr(0, names.find(','))] = declare_flag(app, spec);
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::CallForHelp&) {
    help_ = app.help();
    return;
  } catch (const CLI::ParseError& error) {
    refuse("{}; --help lists the flags", error.what());
  }
  for (const auto& [flag, option] : options) {
    given_[flag] = option->results();
    for (const std::string& text : option->results()) {
      if (text.starts_with("--")) refuse("{} needs a value, but is followed by {}", flag, text);
    }
  }
}

std::optional<FlagValue> CommandLine::find(const std::string& flag) const {
  const std::vector<std::string>& texts = all(flag);
  if (texts.empty()) return std::nullopt;
  for (const std::string& text : texts) {
    if (text != texts.front()) {
      refuse("{0} {1} and {0} {2} disagree; give {0} once", flag, texts.front(), text);
    }
  }
  return FlagValue{flag, texts.front()};
}

FlagValue CommandLine::get(const std::string& flag, const std::string& fallback) const {
  return find(flag).value_or(FlagValue{flag, fallback});
}

}  // namespace dynreduce::driver
