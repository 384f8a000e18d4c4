#include "kernels/simd/dispatch.hpp"

#include <cstdlib>

#include "support/names.hpp"

namespace cplab::simd {

namespace portable {
extern const Primitives kPrimitives;
}
namespace avx2 {
extern const Primitives kPrimitives;
}
namespace avx512 {
extern const Primitives kPrimitives;
}

std::vector<const Primitives*> supported() {
  std::vector<const Primitives*> builds{&portable::kPrimitives};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) builds.push_back(&avx2::kPrimitives);
  if (__builtin_cpu_supports("avx512f")) builds.push_back(&avx512::kPrimitives);
#endif
  return builds;
}

const Primitives& active() {
  static const Primitives* const chosen = [] {
    const std::vector<const Primitives*> builds = supported();
    const char* wanted = std::getenv("CPLAB_SIMD");
    if (wanted == nullptr || *wanted == '\0') return builds.back();
    Names names;
    for (const Primitives* build : builds) names.emplace_back(build->name);
    return builds[parse_choice("CPLAB_SIMD on this processor", wanted, names)];
  }();
  return *chosen;
}

}  // namespace cplab::simd
