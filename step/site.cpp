#include "step/site.hpp"

#include <tuple>

namespace cplab {

bool precedes(const Site& one, const Site& other) {
  if (one.pass != other.pass) return one.pass == Direction::forward;
  // All the layers sort at Stage::mixer, so that layer 0's MLP comes before layer 1's mixer.
  const auto place = [](const Site& site) {
    return std::tuple(site.layer ? Stage::mixer : site.stage, site.layer, site.stage);
  };
  return one.pass == Direction::forward ? place(one) < place(other) : place(other) < place(one);
}

bool is_judged_before(const TensorRole& one, const TensorRole& other) {
  return one.site == other.site ? one.is_by_token() && !other.is_by_token() : precedes(one.site, other.site);
}

}  // namespace cplab
