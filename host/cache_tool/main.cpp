// dynreduce-cache: the command line and the exit status.
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstdio>
#include <stdexcept>

#include "cache/settings.hpp"
#include "host/cache_tool/build.hpp"
#include "host/cache_tool/maintain.hpp"
#include "tooling/process.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::cache {
namespace {

struct ToolFlags {
  std::string file;
  std::vector<std::string> sources;
  std::string limit;
  std::string backend;
  std::vector<std::string> targets;
  std::string nan = "propagate";
  Coverage coverage;
  std::pair<int, int> share{1, 1};
  bool dry_run = false;
  bool compress = false;
};

/// An unset shell variable must not turn a command on the user's database.
CLI::Option* never_empty(CLI::Option* option) {
  return option->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
}

CLI::App* add_file_command(CLI::App& app, ToolFlags& flags, const char* name, const char* help,
                           const std::function<void(const NamedFile&)>& action) {
  CLI::App* const command = app.add_subcommand(name, help);
  never_empty(command->add_option("FILE", flags.file, "The database; by default the user's"));
  return command->callback([&flags, action] { action(NamedFile(flags.file)); });
}

void add_prune(CLI::App& app, ToolFlags& flags) {
  const auto prune = [&flags](const NamedFile& file) {
    prune_entries(file,
                  flags.limit.empty() ? user_database_limit() : parse_size(flags.limit, "--limit"));
  };
  never_empty(add_file_command(app, flags, "prune",
                               "Drop damaged entries, then the oldest beyond the limit", prune)
                  ->add_option("--limit", flags.limit,
                               "A size such as 64M; by default DYNREDUCE_CACHE_LIMIT, or 256M"));
}

CLI::Option* add_output(CLI::App& command, ToolFlags& flags) {
  return never_empty(
             command.add_option("--output", flags.file,
                                "The database to add to, which is created if it is missing"))
      ->required()
      ->type_name("FILE");
}

void add_merge(CLI::App& app, ToolFlags& flags) {
  CLI::App& merge = *app.add_subcommand("merge", "Copy the entries of databases into another");
  never_empty(merge.add_option("SOURCE", flags.sources, "The databases to copy"))->required();
  add_output(merge, flags);
  merge.add_flag("--compress", flags.compress, "Compress the binaries, for shipping");
  merge.callback([&flags] {
    merge_entries(std::vector<NamedFile>(flags.sources.begin(), flags.sources.end()),
                  NamedFile(flags.file), flags.compress);
  });
}

void add_build(CLI::App& app, ToolFlags& flags) {
  CLI::App& build = *app.add_subcommand(
      "build", "Compile every kernel that some operations and types can need, at any shape");
  const auto add_list = [&](const char* name, std::vector<std::string>& list, const char* help) {
    return build.add_option(name, list, help)->delimiter(',')->type_name("A,B");
  };
  Coverage& coverage = flags.coverage;
  build.add_option("--backend", flags.backend, "hip, cuda or cpu")->required();
  add_list("--arch", flags.targets,
           "Such as gfx90a, sm_90 or x86-64-v3; by default this machine's");
  add_list("--ops", coverage.ops, "Operations; min+max is both in one call")->required();
  add_list("--dtypes", coverage.types, "Input types")->required();
  add_output(build, flags)->required(false);
  build.add_option("--nan", flags.nan, "With omit, also the kernels that leave NaNs out");
  build.add_flag("--indices", coverage.indices, "Also min, max and absmax with their indices");
  add_list("--index-dtypes", coverage.index_types, "Also these types of indices: i32");
  add_list("--out-dtypes", coverage.output_types, "Also these output types");
  add_list("--accumulators", coverage.accumulators, "Also these accumulators: f64");
  add_list("--weights", coverage.weight_types, "Also with weights of these types");
  add_list("--dot", coverage.factor_types, "Also sum as a dot product with these types");
  build.add_flag("--where", coverage.masked, "Also with a mask");
  build.add_flag("--reproducible", coverage.reproducible, "Also reproducible mode");
  build.add_flag("--shards", coverage.shards, "Also the kernels of sharded reductions");
  build.add_flag("--lists", coverage.lists, "Also for lists of tensors");
  build.add_flag("--segments", coverage.segments, "Also for segments and take");
  build.add_flag("--usual", coverage.usual,
                 "Leave out arrays of 2^31 elements, and the rarer kinds of norm layer");
  build.add_option("--share", flags.share, "Only the Ith of N equal parts of the work")
      ->delimiter('/')
      ->type_name("I/N");
  build.add_flag("--dry-run", flags.dry_run, "Print each kernel's signature, and compile nothing");
  build.callback([&flags] {
    if (flags.nan != "omit" && flags.nan != "propagate")
      refuse("--nan is '{}'; it must be propagate or omit", flags.nan);
    flags.coverage.omit_nan = flags.nan == "omit";
    if (flags.file.empty() && !flags.dry_run) refuse("--output is required, except with --dry-run");
    const Backend backend = backend_named(flags.backend);
    const std::vector<Signature> signatures = selected_kernels(
        backend, flags.targets, flags.coverage, {flags.share.first, flags.share.second});
    if (!flags.dry_run) return build_entries(backend, signatures, NamedFile(flags.file));
    for (const Signature& signature : signatures) fmt::print("{}\n", text_of(signature));
  });
}

void run_cache_command(int argc, const char* const* argv) {
  CLI::App app("Inspects, trims and builds dynreduce's kernel databases.", "dynreduce-cache");
  ToolFlags flags;
  add_file_command(app, flags, "list", "Show each entry: signature, bytes, date, source, compiler",
                   list_entries);
  add_file_command(app, flags, "stats", "Show the totals", print_statistics);
  add_file_command(app, flags, "verify", "Check the file and every checksum", verify_entries);
  add_prune(app, flags);
  add_file_command(app, flags, "clear", "Drop every entry", clear_entries);
  add_merge(app, flags);
  add_build(app, flags);
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) refuse("a command is needed\n{}", app.help());
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
  } catch (const CLI::ParseError& error) {
    refuse("{}; --help lists the commands and their flags", error.what());
  }
  if (std::fflush(stdout) != 0) throw std::runtime_error("writing to standard output failed");
}

int failure_status(int status, const std::exception& error) {
  std::fprintf(stderr, "dynreduce-cache: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace dynreduce::cache

int main(int argc, char** argv) {
  using dynreduce::Error;
  using dynreduce::cache::failure_status;
  // A file-size limit then fails the write, which is undone, instead of ending the process.
  std::signal(SIGXFSZ, SIG_IGN);
  dynreduce::VendorScratch::allow();
  try {
    dynreduce::cache::run_cache_command(argc, argv);
    return 0;
  } catch (const Error& error) {
    return failure_status(error.kind() == Error::Kind::invalid_argument ? 2 : 1, error);
  } catch (const std::invalid_argument& error) {
    return failure_status(2, error);
  } catch (const std::exception& error) {
    return failure_status(1, error);
  }
}
