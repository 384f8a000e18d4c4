#pragma once

#include "runtime/device.hpp"
#include "runtime/processes/hosts.hpp"

namespace cplab {

/// Says which GPU `cuda_device` has returned. Only a build with CUDA has this function.
processes::Gpu identify_gpu(const Device& gpu);

}  // namespace cplab
