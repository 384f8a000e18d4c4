#pragma once

#include <cstdint>
#include <string_view>

namespace cplab {

/// Parses an amount of memory, such as "141GB", "79.5 GiB" or "80g", in either letter case. kB, MB, GB and TB
/// are powers of 1,000. KiB, MiB, GiB and TiB are powers of 1,024, as are Gi and a bare g. Throws an
/// InputError that names `field` unless the amount is at least one byte.
int64_t parse_byte_count(std::string_view field, std::string_view text);

}  // namespace cplab
