#pragma once

#include <string>
#include <vector>

#include "bench/foreign_rows.hpp"
#include "verify/subjects/subject.hpp"

namespace cplab::cli {

/// Returns the subject's operators among the `named` offers, as kernels that bench can time. `subject` must
/// outlive them.
std::vector<bench::ForeignKernel> kernels_of(subjects::Subject& subject,
                                             const std::vector<std::string>& named,
                                             const bench::BenchOptions& options);

}  // namespace cplab::cli
