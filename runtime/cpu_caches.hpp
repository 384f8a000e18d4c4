#pragma once

#include <cstddef>

namespace cplab {

/// Removes these bytes from every core's caches, after writing back any that have changed. This costs about
/// as much as reading them, however large the caches are. It does nothing on processors other than x86-64 and
/// 64-bit Arm.
void flush_from_caches(const void* data, size_t bytes);

}  // namespace cplab
