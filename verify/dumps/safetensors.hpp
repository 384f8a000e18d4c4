#pragma once

#include "verify/dumps/stored.hpp"

namespace cplab::dumps {

/// Returns the header of a safetensors file in which these dense `tensors` lie end to end, in this order.
std::string safetensors_header(const std::vector<StoredTensor>& tensors);

}  // namespace cplab::dumps
