#include "step/site.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <tuple>

namespace cplab {
namespace {

constexpr std::string_view kParameterPrefix = "grad.";
constexpr std::string_view kLayerPrefix = "layer";

Stage stage_within_layer(std::string_view part) {
  constexpr auto kOfMlp = std::to_array<std::string_view>({"output", "experts", "router", "up", "down"});
  return part.starts_with("mlp_") || std::ranges::count(kOfMlp, part) > 0 ? Stage::mlp : Stage::mixer;
}

}  // namespace

bool precedes(const Site& one, const Site& other) {
  if (one.pass != other.pass) return one.pass == Direction::forward;
  const auto place = [](const Site& site) {
    return std::tuple(site.layer ? Stage::mixer : site.stage, site.layer, site.stage);
  };
  return one.pass == Direction::forward ? place(one) < place(other) : place(other) < place(one);
}

Site site_of(std::string_view tensor) {
  Site site;
  if (tensor.starts_with(kParameterPrefix) || tensor.ends_with("_grad")) site.pass = Direction::backward;
  if (tensor.starts_with(kParameterPrefix)) tensor.remove_prefix(kParameterPrefix.size());
  if (tensor.starts_with(kLayerPrefix)) {
    site.layer = std::stoll(std::string(tensor.substr(kLayerPrefix.size())));
    site.stage = stage_within_layer(tensor.substr(tensor.find('.') + 1));
  } else if (tensor == "embedding") {
    site.stage = Stage::embedding;
  } else {
    site.stage = tensor.ends_with("loss") || tensor == "log_probs_grad" ? Stage::loss : Stage::head;
  }
  return site;
}

bool is_by_token(std::string_view tensor) {
  return !tensor.starts_with(kParameterPrefix) && !tensor.ends_with("loss");
}

bool is_judged_before(std::string_view one, std::string_view other) {
  const Site first = site_of(one);
  const Site second = site_of(other);
  return first == second ? is_by_token(one) && !is_by_token(other) : precedes(first, second);
}

}  // namespace cplab
