#pragma once

#include "support/length_list.hpp"

namespace cplab {

/// Streams JSON objects, one after another, without holding their tokens. Each has "input_ids", a "length",
/// or the "lengths" of a pack's documents, and may have an "id" or a "name". Its errors are InputErrors that
/// leave naming the file to the caller.
void scan_jsonl(InputFile& file, const LengthListener& listener);

}  // namespace cplab
