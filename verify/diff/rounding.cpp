#include "verify/diff/rounding.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

namespace cplab::diff {
namespace {

/// Fewer values than this, or whole numbers, or a few over and over, may fit a short type by design.
constexpr size_t kTellingFractions = 8;

constexpr double kOutlier = 16;  // Times the median.

/// The median of a line with more nonzero values than this is that of a random sample of them.
constexpr int64_t kMedianSample = 4096;
constexpr int64_t kLinesAtOnce = 256;
constexpr int64_t kLineElementsAtOnce = int64_t{1} << 18;

std::span<const double> doubles_in(const at::Tensor& dense) {
  return {dense.const_data_ptr<double>(), static_cast<size_t>(dense.numel())};
}

/// The root mean square of one row or column, with outliers cut down: a masked logit or a massive activation
/// says nothing of the rounding beside it. Every value goes through `note`, and then through `add` if
/// `find_cap` says that some must be cut down.
class Bulk {
 public:
  void reset() {
    sample_.clear();
    nonzero_ = 0;
    largest_ = squares_ = 0;
  }

  void note(double size) {
    if (size == 0) return;
    largest_ = larger(size, largest_);
    squares_ += size * size;
    if (++nonzero_ <= kMedianSample) return sample_.push_back(size);
    // This is reservoir sampling. A fixed stride could pick the same channel every time.
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    const auto place =
        static_cast<int64_t>(real(static_cast<int64_t>(random_ >> 11U)) * 0x1p-53 * real(nonzero_));
    if (place < kMedianSample) sample_[place] = size;
  }

  bool find_cap() {
    const int64_t middle = (std::ssize(sample_) - 1) / 2;
    is_capped_ =
        std::ranges::count_if(sample_, [&](double size) { return kOutlier * size < largest_; }) > middle;
    if (!is_capped_) return false;
    std::ranges::nth_element(sample_, sample_.begin() + middle);
    largest_ = kOutlier * sample_[middle];
    squares_ = 0;
    return true;
  }

  void add(double size) {
    if (is_capped_) squares_ += std::min(size, largest_) * std::min(size, largest_);
  }

  double root_mean_square(int64_t length) const { return std::sqrt(squares_ / real(length)); }

 private:
  std::vector<double> sample_;
  int64_t nonzero_ = 0;
  uint64_t random_ = 0;
  double largest_ = 0;
  double squares_ = 0;
  bool is_capped_ = false;
};

/// Writes the bulk size of each of a few rows.
void measure_lines(const Matrix& values, Range lines, std::vector<Bulk>& bulks, double* sizes) {
  const auto feed = [&](const auto& take) {
    for (const Range strip : ranges_of(values.columns(), kLineElementsAtOnce / lines.count)) {
      const at::Tensor tile = values.read_doubles(lines, strip);
      const auto* next = tile.const_data_ptr<double>();
      for (int64_t line = 0; line < lines.count; ++line) {
        for (int64_t i = 0; i < strip.count; ++i) take(bulks[line], ordinary_size(*next++));
      }
    }
  };
  for (Bulk& bulk : bulks) bulk.reset();
  feed([](Bulk& bulk, double size) { bulk.note(size); });
  bool is_capped = false;
  for (Bulk& bulk : bulks) is_capped = bulk.find_cap() || is_capped;
  if (is_capped) feed([](Bulk& bulk, double size) { bulk.add(size); });
  for (int64_t line = 0; line < lines.count; ++line)
    sizes[line] = bulks[line].root_mean_square(values.columns());
}

/// Returns the bulk size of each row, as a matrix of one column.
Matrix bulk_sizes(const Matrix& values) {
  const auto read = [values = values.cached(0)](Range rows, Range /*columns*/) {
    if (values.columns() == 1) {
      const at::Tensor size = values.read_doubles(rows, {0, 1}).abs();
      return size.masked_fill_((size <= 1e30).logical_not_(), 0);
    }
    at::Tensor sizes = at::empty({rows.count, 1}, at::kDouble);
    const int64_t step = std::min(
        rows.count, std::clamp(kLineElementsAtOnce / values.columns(), kLinesAtOnce, 16 * kLinesAtOnce));
    std::vector<Bulk> bulks(step);
    for (const Range part : ranges_of(rows.count, step))
      measure_lines(values, {rows.begin + part.begin, part.count}, bulks,
                    sizes.data_ptr<double>() + part.begin);
    return sizes;
  };
  return Matrix(values.rows(), 1, read).cached(int64_t{1} << 22);
}

}  // namespace

Precision precision_of(const Matrix& values, Precision stored) {
  using enum Precision;
  if (stored != float32 && stored != float64) return stored;
  std::vector<std::pair<at::ScalarType, Precision>> fitting{{at::kBFloat16, bfloat16}, {at::kHalf, float16}};
  if (stored == float64) fitting.emplace_back(at::kFloat, float32);
  std::set<double> fractions;
  for (const Range band : values.bands()) {
    for (const Range strip : values.strips()) {
      const at::Tensor tile = values.read_doubles(band, strip).nan_to_num(0, 0, 0);
      std::erase_if(fitting,
                    [&](const auto& type) { return !tile.to(type.first).to(at::kDouble).equal(tile); });
      if (fitting.empty()) return stored;
      for (const double value : doubles_in(tile)) {
        if (fractions.size() == kTellingFractions) break;
        if (value != std::trunc(value)) fractions.insert(value);
      }
    }
  }
  return fractions.size() == kTellingFractions ? fitting.front().second : stored;
}

bool fits_in(const Matrix& values, Precision sixteen_bits) {
  const at::Tensor all = values.read_doubles({0, values.rows()}, {0, values.columns()});
  return all.to(sixteen_bits == Precision::bfloat16 ? at::kBFloat16 : at::kHalf).to(at::kDouble).equal(all);
}

double relative_tolerance(Precision precision) {
  // 16 eps in 16-bit types, whose sums are kept in float32, and 1,024 eps in those that sum in themselves.
  return std::array{0.0, 0x1p-42, 0x1p-13, 0x1p-6, 0x1p-3}.at(static_cast<size_t>(precision));
}

Matrix typical_size(const Matrix& reference) {
  const Matrix of_tokens = bulk_sizes(reference);
  const Matrix of_features = bulk_sizes(reference.transposed());
  const double overall =
      std::max(bulk_sizes(of_tokens.transposed()).read({0, 1}, {0, 1}).item<double>(), 1e-300);
  return {reference.rows(), reference.columns(), [=](Range rows, Range columns) {
            const at::Tensor values = reference.read_doubles(rows, columns);
            const at::Tensor tokens = of_tokens.read_doubles(rows, {0, 1});
            const at::Tensor features = of_features.read_doubles(columns, {0, 1});
            at::Tensor sizes = at::empty_like(values);
            const auto* value = values.const_data_ptr<double>();
            auto* size = sizes.data_ptr<double>();
            const std::span<const double> of_columns = doubles_in(features);
            for (const double token : doubles_in(tokens)) {
              const double relative = std::max(token / overall, 1.0);
              for (const double feature : of_columns) {
                const double neighbours = larger(token, relative * feature);
                const double own = std::abs(*value++);
                *size++ = std::isfinite(own) ? larger(own, neighbours) : neighbours;
              }
            }
            return sizes;
          }};
}

}  // namespace cplab::diff
