#include "verify/diff/diff.hpp"

#include "cli/engine/commands.hpp"
#include "cli/flags.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab::cli {
namespace {

double parse_tolerance(const std::string& flag, const std::string& text) {
  const auto number = number_and_unit(text);
  if (number && number->first >= 0 && (number->second.empty() || number->second == "%"))
    return number->first / (number->second.empty() ? 1 : 100);
  throw InputError(fmt::format("{} cannot be {}.", flag, quote(text)),
                   "Give a number from 0 up, such as 1e-3.");
}

void declare_layout(CLI::App& app, diff::Request& request) {
  app.option_defaults()->group("How the tokens were sharded");
  add_choice(app, "--layout", request.scheme.kind);
  add_flag_value(app, "--seq-dim", "D",
                 "The axis of the tokens, counted from the end if negative (default: the axis along which "
                 "the shards are shorter)",
                 [&](const std::string& text) {
                   const bool from_end = text.starts_with('-');
                   const int64_t axis = check_range(
                       "--seq-dim", parse_size("--seq-dim", text.substr(from_end ? 1 : 0)), 0, 32);
                   request.sequence_axis = from_end ? -axis : axis;
                 });
  add_flag_list(app, "--cu-seqlens", "N,...",
                "The cumulative lengths of a pack's documents (default: the dump's own cu_seqlens)",
                [&](const std::string& text) { request.cu_seqlens = parse_sizes("--cu-seqlens", text); });
  add_flag_list(
      app, "--cu-seqlens-padded", "N,...",
      "The cumulative lengths of the documents after the CP run has padded them",
      [&](const std::string& text) { request.cu_seqlens_padded = parse_sizes("--cu-seqlens-padded", text); });
  app.add_flag("--whole-pack", request.scheme.cuts_whole_pack,
               "The pack was sharded as one sequence, and not document by document");
  add_number(app, "--cp", request.cp, {1, limits::kThreadRanks},
             "The CP size, if the CP run is one file that was gathered from all ranks");
}

}  // namespace

Action diff_command(CLI::App& app, Common& common, Ranks& /*ranks*/) {
  const auto request = std::make_shared<diff::Request>();
  const auto files = std::make_shared<std::vector<std::string>>();
  std::vector<std::string>& inputs = common.output.inputs;
  app.add_option("FILE", *files, "The CP 1 run's dump, and then each rank's: safetensors, .npy or torch.save")
      ->each([&inputs](const std::string& path) { inputs.push_back(path); });
  declare_layout(app, *request);
  app.option_defaults()->group("What is compared");
  add_flag_list(app, "--tensor", "NAME,...", "Compare only these tensors, where * stands for any text",
                [request](const std::string& list) {
                  for (const std::string_view name : split(list, ','))
                    request->tensors.emplace_back(trim(name));
                });
  add_flag_value(app, "--reduce", "NAME",
                 "Reduce unsharded tensors over the ranks before comparing them: sum or mean",
                 [request](const std::string& text) {
                   request->reduction = parse_name<diff::Reduction>("--reduce", text);
                 });
  add_flag_value(app, "--dtype", "NAME",
                 "The type that the runs computed in, if it is coarser than the type that they saved",
                 [request](const std::string& text) {
                   request->precision = parse_name<diff::Precision>("--dtype", text);
                 });
  auto* control = add_flag_value(
      app, "--control", "FILE",
      "A dump of the CP 1 run repeated in a wider type, which shows how large rounding is",
      [request, &inputs](const std::string& path) { request->control = inputs.emplace_back(path); });
  add_flag_value(
      app, "--rtol", "X",
      "The relative tolerance, as a fraction of an element's typical size (default: by dtype)",
      [request](const std::string& text) { request->relative_tolerance = parse_tolerance("--rtol", text); })
      ->excludes(control);
  add_flag_value(
      app, "--atol", "X", "An absolute tolerance, which is added to the relative one (default: 0)",
      [request](const std::string& text) { request->absolute_tolerance = parse_tolerance("--atol", text); });

  return [request, files, &output = common.output](Report& report) {
    if (files->size() < 2) {
      throw InputError("diff needs a reference and at least one shard.",
                       "Give the CP 1 run's file first, as in: cplab diff cp1.pt rank0.pt rank1.pt");
    }
    check_range("the number of shards", std::ssize(*files) - 1, 1, limits::kThreadRanks);
    request->reference = files->front();
    request->shards.assign(files->begin() + 1, files->end());
    request->quiet = output.quiet;
    diff::compare_dumps(*request, report);
  };
}

}  // namespace cplab::cli
