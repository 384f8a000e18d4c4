#include "verify/dumps/tensor_file.hpp"

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/machine.hpp"
#include "verify/dumps/safetensors.hpp"

namespace cplab::dumps {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormats = "Give a file from safetensors' save_file, numpy.save or torch.save.";

constexpr int64_t kCompressed = -1;

/// A tiny file can describe an expanded view that would take years to go through.
constexpr int64_t kMostRepeated = int64_t{1} << 32;

/// In the order of `Element`.
constexpr std::array kTypes{at::kBool,   at::kByte,   at::kChar,     at::kShort, at::kInt,
                            at::kLong,   at::kHalf,   at::kBFloat16, at::kFloat, at::kDouble,
                            at::kUInt16, at::kUInt32, at::kUInt64};

Bytes open_bytes(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    throw InputError(error ? error.message() + "." : "it is not a regular file.", kFormats);
  const auto stream = std::make_shared<std::ifstream>();
  stream->rdbuf()->pubsetbuf(nullptr, 0);  // Nearly every read follows a seek, which would waste a buffer.
  stream->open(path, std::ios::binary);
  if (!*stream) throw InputError(std::generic_category().message(errno) + ".", kFormats);
  return {static_cast<int64_t>(fs::file_size(path)), [stream](int64_t offset, int64_t count, char* into) {
            if (!stream->seekg(offset).read(into, count))
              throw InputError("it got shorter while it was read.", "Let the job finish writing it.");
          }};
}

template <class Use>
auto using_archive(const Use& use) {
  try {
    return use();
  } catch (const c10::Error&) {
    throw InputError("it begins as a zip archive, but is cut short, damaged or not from torch.save.",
                     "Write it again. In place of an .npz file, save each array with numpy.save.");
  }
}

/// Whether the zip record whose local header starts at `header` is compressed, as torch.save's never are.
bool is_compressed(const Bytes& file, int64_t header) {
  constexpr int64_t kMethodAt = 8;
  return little_endian(file.header(header + kMethodAt, 2)) != 0;
}

/// Marks as unreadable the bytes that have a scale beside them, as "w" has "w_scale_inv" and "w._data" has
/// "w._scale_inv". They are FP8 codes, and equal values may have different ones.
void mark_scaled_bytes(std::vector<StoredTensor>& tensors) {
  std::set<std::string> stems;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.is_tensor() && tensor.name.ends_with("scale_inv"))
      stems.insert(tensor.name.substr(0, tensor.name.rfind("scale_inv")));
  }
  for (StoredTensor& tensor : tensors) {
    if (tensor.element != Element::uint8) continue;
    const std::string& name = tensor.name;
    if (!stems.contains(name + "_") && !stems.contains(name + ".") &&
        !(name.ends_with("data") && stems.contains(name.substr(0, name.rfind("data")))))
      continue;
    tensor.element.reset();
    tensor.type = "bytes with a scale_inv";
  }
}

}  // namespace

TensorFile::TensorFile(const fs::path& path, const std::string& label, const TensorFile* like)
    : label_(label.empty() ? path.string() : label) {
  std::vector<StoredTensor> tensors = reading(label_, [&] { return index(path); });
  mark_scaled_bytes(tensors);
  if (like != nullptr && like->tensors() == tensors) {
    index_ = like->index_;
    return;
  }
  const auto index = std::make_shared<Index>(Index{std::move(tensors)});
  index->tensors.shrink_to_fit();
  for (const StoredTensor& tensor : index->tensors) index->by_name.push_back(&tensor);
  std::ranges::sort(index->by_name, {}, &StoredTensor::name);
  index_ = index;
}

std::vector<StoredTensor> TensorFile::index(const fs::path& path) {
  bytes_ = open_bytes(path);
  const std::string start = bytes_.header(0, std::min<int64_t>(bytes_.size, 9));
  if (start.starts_with("\x93NUMPY")) return {index_npy(bytes_)};
  if (start.size() == 9 && start.ends_with(std::string_view("\0\0\0\0{", 5)))
    return index_safetensors(bytes_);
  if (start.starts_with("PK\3\4")) return using_archive([&] { return index_archive(path); });
  if (start.starts_with("\x1f\x8b")) throw InputError("it is compressed.", "Unpack it with gunzip.");
  if (start.starts_with("\x80")) {
    throw InputError("it is a bare pickle, or in the format of PyTorch before 1.6.",
                     "Write it with torch.save, leaving _use_new_zipfile_serialization on.");
  }
  throw InputError(start.size() < 9 ? fmt::format("it is cut short, at {}.", counted(bytes_.size, "byte"))
                                    : "it is in none of the formats of tensors that cplab reads.",
                   kFormats);
}

std::vector<StoredTensor> TensorFile::index_archive(const fs::path& path) {
  const auto archive = std::make_shared<caffe2::serialize::PyTorchStreamReader>(path.string());
  const auto text_of = [&](const char* record) {
    if (archive->getRecordSize(record) > limits::kFileBytes)
      throw InputError("its pickle is past the limit of 64 MiB.", "Dump tensors, and not lists or arrays.");
    const auto [data, size] = archive->getRecord(record);
    return std::string(static_cast<const char*>(data.get()), size);
  };
  // Sizes are asked only of records that are there: LibTorch does not check.
  TORCH_CHECK(archive->hasRecord("data.pkl"));
  PickleIndex found = index_torch_pickle(text_of("data.pkl"));
  numbers_ = std::move(found.numbers);
  const bool is_big_endian = archive->hasRecord("byteorder") && text_of("byteorder") == "big";
  for (StoredTensor& tensor : found.tensors) {
    int64_t& start = record_starts_.emplace_back(0);
    if (!tensor.is_tensor() || tensor.span_bytes() == 0) continue;
    tensor.is_big_endian = is_big_endian;
    tensor.storage = "data/" + tensor.storage;
    TORCH_CHECK(archive->hasRecord(tensor.storage));
    const auto size = static_cast<int64_t>(archive->getRecordSize(tensor.storage));
    tensor.require_within(size);
    if (!is_compressed(bytes_, static_cast<int64_t>(archive->getRecordHeaderOffset(tensor.storage)))) {
      start = static_cast<int64_t>(archive->getRecordOffset(tensor.storage));
      TORCH_CHECK(start >= 0 && size <= bytes_.size - start);
      continue;
    }
    if (size > limits::kFileBytes) {
      throw InputError(
          fmt::format("{} is compressed, and past the limit of 64 MiB for that.", quote(tensor.name)),
          "Give the file as torch.save wrote it.");
    }
    start = kCompressed;
    archive_ = archive;
  }
  return std::move(found.tensors);
}

const StoredTensor* TensorFile::find(std::string_view name) const {
  const auto place = std::ranges::lower_bound(
      index_->by_name, name, {}, [](const StoredTensor* one) { return std::string_view(one->name); });
  return place != index_->by_name.end() && (*place)->name == name ? *place : nullptr;
}

void TensorFile::require_readable(const StoredTensor& stored) const {
  if (!stored.element) {
    throw InputError(
        fmt::format("{}: {} is of a kind that cplab does not read: {}.", label_, quote(stored.name),
                    quote(stored.type)),
        "Leave it out with --tensor, or dump a dense torch tensor of real numbers: call .float() on FP8, or "
        ".dequantize() if it has a scale, view_as_real on complex numbers and from_numpy on an array.");
  }
  if (stored.elements() > std::max(stored.span_bytes(), kMostRepeated)) {
    throw InputError(fmt::format("{}: {} is a view that repeats a few values to make {}.", label_,
                                 quote(stored.name), with_commas(stored.elements())),
                     "Dump it before it is expanded.");
  }
}

Bytes TensorFile::bytes_of(const StoredTensor& stored) const {
  if (stored.form == Form::number)
    return {std::ssize(numbers_),
            [this](int64_t offset, int64_t count, char* into) { numbers_.copy(into, count, offset); }};
  const int64_t start = record_starts_.empty() ? 0 : record_starts_.at(&stored - tensors().data());
  if (start != kCompressed) {
    return {bytes_.size - start, [this, start](int64_t offset, int64_t count, char* into) {
              bytes_.copy(start + offset, count, into);
            }};
  }
  auto [data, size] = using_archive([&] { return archive_->getRecord(stored.storage); });
  stored.require_within(static_cast<int64_t>(size));
  return {static_cast<int64_t>(size), [record = std::make_shared<at::DataPtr>(std::move(data))](
                                          int64_t offset, int64_t count, char* into) {
            std::memcpy(into, static_cast<const char*>(record->get()) + offset, count);
          }};
}

at::Tensor TensorFile::load(const StoredTensor& stored, const View& view) const {
  require_readable(stored);
  const at::ScalarType type = kTypes.at(static_cast<size_t>(*stored.element));
  if (std::ranges::count(view.shape, 0) > 0) return at::empty(view.shape, type);
  const int64_t width = size_of(*stored.element);
  const ReadPlan plan(view);
  at::Tensor raw = at::empty({plan.elements() * width}, at::kByte);
  reading(label_, [&] {
    const Bytes bytes = bytes_of(stored);
    char* into = static_cast<char*>(raw.data_ptr());
    plan.for_each_read([&](Range range) {
      bytes.copy(stored.offset + range.begin * width, range.count * width, into);
      into += range.count * width;
    });
  });
  if (stored.is_big_endian) raw = raw.view({-1, width}).flip(1).flatten();
  return (type == at::kBool ? raw != 0 : raw.view(type)).as_strided(view.shape, plan.strides());
}

at::Tensor TensorFile::load(const StoredTensor& stored) const {
  require_readable(stored);
  if (const double bytes = real(stored.span_bytes()) + 8 * real(stored.elements());
      bytes > limits::kFileBytes)
    reading(label_,
            [&] { require_free_memory("reading " + quote(stored.name), bytes, "Dump a part of it."); });
  return load(stored, {0, stored.shape, stored.strides});
}

TensorMap TensorFile::load_all() const {
  TensorMap all;
  for (const StoredTensor& stored : tensors()) {
    if (stored.is_tensor()) all[stored.name] = load(stored);
  }
  return all;
}

void write_safetensors(const fs::path& path, const TensorMap& tensors) {
  std::vector<StoredTensor> entries;
  for (const auto& [name, tensor] : tensors) {
    const auto element =
        static_cast<Element>(std::ranges::find(kTypes, tensor.scalar_type()) - kTypes.begin());
    const std::vector<int64_t> shape = tensor.sizes().vec();
    entries.push_back({.name = name, .element = element, .shape = shape, .strides = dense_strides(shape)});
  }
  // The widest come first, so that each is aligned.
  std::ranges::stable_sort(entries, std::greater(),
                           [](const StoredTensor& one) { return size_of(*one.element); });
  std::ofstream file(path, std::ios::binary);
  file << safetensors_header(entries);
  for (const StoredTensor& entry : entries)
    file.write(static_cast<const char*>(tensors.at(entry.name).contiguous().const_data_ptr()),
               entry.span_bytes());
  if (!file.flush())
    throw MachineError(
        fmt::format("cannot write {}: {}.", path.string(), std::generic_category().message(errno)));
}

}  // namespace cplab::dumps
