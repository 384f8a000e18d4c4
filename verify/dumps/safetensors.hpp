#pragma once

#include "verify/dumps/stored.hpp"

namespace cplab::dumps {

/// What comes before the data of dense `tensors` that lie end to end, in that order.
std::string safetensors_header(const std::vector<StoredTensor>& tensors);

}  // namespace cplab::dumps
