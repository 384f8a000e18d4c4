#pragma once

#include "support/length_list.hpp"

namespace cplab {

/// Streams JSON objects, one after another, without holding their tokens. Each has "input_ids", a "length",
/// or the "lengths" of a pack's documents, and may have an "id" or a "name". Errors are InputErrors that do
/// not name the file, so the caller must.
void scan_jsonl(InputFile& file, const LengthListener& listener);

}  // namespace cplab
