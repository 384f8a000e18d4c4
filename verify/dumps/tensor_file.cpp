#include "verify/dumps/tensor_file.hpp"

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/machine.hpp"
#include "verify/dumps/safetensors.hpp"

namespace cplab::dumps {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormats = "Give a file from safetensors' save_file, numpy.save or torch.save.";

/// In the order of `Element`.
constexpr std::array kTypes{at::kBool, at::kByte, at::kChar,     at::kShort, at::kInt,
                            at::kLong, at::kHalf, at::kBFloat16, at::kFloat, at::kDouble};

Bytes open_bytes(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    throw InputError(error ? error.message() + "." : "it is not a regular file.", kFormats);
  const auto stream = std::make_shared<std::ifstream>(path, std::ios::binary);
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

void require_room(const std::string& name, double bytes) {
  if (bytes > limits::kFileBytes) require_free_memory("reading " + quote(name), bytes, "Dump a part of it.");
}

}  // namespace

TensorFile::TensorFile(const fs::path& path, const std::string& label)
    : label_(label.empty() ? path.string() : label) {
  reading(label_, [&] { index(path); });
  for (size_t i = 0; i < tensors_.size(); ++i) places_[tensors_[i].name] = i;
}

void TensorFile::index(const fs::path& path) {
  bytes_ = open_bytes(path);
  const std::string start = bytes_.header(0, std::min<int64_t>(bytes_.size, 9));
  if (start.starts_with("\x93NUMPY")) {
    tensors_ = {index_npy(bytes_)};
  } else if (start.size() == 9 && start.ends_with(std::string_view("\0\0\0\0{", 5))) {
    tensors_ = index_safetensors(bytes_);
  } else if (start.starts_with("PK\3\4")) {
    index_archive(path);
  } else if (start.starts_with("\x1f\x8b")) {
    throw InputError("it is compressed.", "Unpack it with gunzip.");
  } else if (start.starts_with("\x80")) {
    throw InputError("it is a bare pickle, or in the format of PyTorch before 1.6.",
                     "Write it with torch.save, leaving _use_new_zipfile_serialization on.");
  } else {
    throw InputError(start.size() < 9 ? fmt::format("it is cut short, at {}.", counted(bytes_.size, "byte"))
                                      : "it is in none of the formats of tensors that cplab reads.",
                     kFormats);
  }
}

void TensorFile::index_archive(const fs::path& path) {
  using_archive([&] {
    archive_ = std::make_shared<caffe2::serialize::PyTorchStreamReader>(path.string());
    const auto text_of = [&](const char* record) {
      if (archive_->getRecordSize(record) > limits::kFileBytes)
        throw InputError("its pickle is past the limit of 64 MiB.", "Dump tensors, and not lists or arrays.");
      const auto [data, size] = archive_->getRecord(record);
      return std::string(static_cast<const char*>(data.get()), size);
    };
    // Sizes are asked only of records that are there: LibTorch does not check.
    TORCH_CHECK(archive_->hasRecord("data.pkl"));
    PickleIndex found = index_torch_pickle(text_of("data.pkl"));
    tensors_ = std::move(found.tensors);
    floats_ = std::move(found.floats);
    const bool is_big_endian = archive_->hasRecord("byteorder") && text_of("byteorder") == "big";
    for (StoredTensor& tensor : tensors_) {
      tensor.is_big_endian = is_big_endian;
      tensor.storage = "data/" + tensor.storage;
      if (tensor.span_bytes() == 0) continue;
      TORCH_CHECK(archive_->hasRecord(tensor.storage));
      tensor.require_within(static_cast<int64_t>(archive_->getRecordSize(tensor.storage)));
    }
  });
}

const StoredTensor* TensorFile::find(std::string_view name) const {
  const auto place = places_.find(name);
  return place == places_.end() ? nullptr : &tensors_[place->second];
}

at::Tensor TensorFile::load(const StoredTensor& stored) const {
  return reading(label_, [&] {
    if (!stored.element) {
      throw InputError(
          fmt::format("{} is of a kind that cplab does not read: {}.", quote(stored.name),
                      quote(stored.type)),
          "Leave it out with --tensor, or dump a dense torch tensor of real numbers: call .float() on FP8, "
          ".to_local() on a DTensor, view_as_real on complex numbers and from_numpy on an array.");
    }
    const at::ScalarType type = kTypes.at(static_cast<size_t>(*stored.element));
    const int64_t span = stored.span_bytes();
    if (span == 0) return at::empty(stored.shape, type);
    require_room(stored.name, static_cast<double>(span + 8 * c10::multiply_integers(stored.shape)));

    at::Tensor raw = at::empty({span}, at::kByte);
    if (archive_) {
      using_archive([&] {
        require_room(stored.name, static_cast<double>(archive_->getRecordSize(stored.storage)));
        const auto [data, size] = archive_->getRecord(stored.storage);
        stored.require_within(static_cast<int64_t>(size));
        std::memcpy(raw.data_ptr(), static_cast<const char*>(data.get()) + stored.offset, span);
      });
    } else {
      bytes_.copy(stored.offset, span, static_cast<char*>(raw.data_ptr()));
    }
    if (stored.is_big_endian) raw = raw.view({-1, size_of(*stored.element)}).flip(1).flatten();
    return (type == at::kBool ? raw != 0 : raw.view(type)).as_strided(stored.shape, stored.strides);
  });
}

TensorMap TensorFile::load_all() const {
  TensorMap all;
  for (const StoredTensor& stored : tensors_) all[stored.name] = load(stored);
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
