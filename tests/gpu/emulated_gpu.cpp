#include "tests/gpu/emulated_gpu.hpp"

#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <cstdlib>
#include <cstring>

#include "runtime/memory.hpp"

namespace cplab {
namespace {

constexpr auto kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
constexpr size_t kFence = 256;
constexpr uint8_t kRubbish = 0xff;

thread_local std::vector<GpuLaunch>* recorded_launches = nullptr;

/// A block is its size, a fence, the data and another fence.
class Allocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t size) override {
    auto* block = static_cast<uint8_t*>(std::aligned_alloc(kFence, (size / kFence + 4) * kFence));
    std::memcpy(block, &size, sizeof size);
    std::memset(block + kFence, kRubbish, size + 2 * kFence);
    note_gpu_allocation(reinterpret_cast<uintptr_t>(block), static_cast<int64_t>(size));
    return {block + 2 * kFence, block, release, c10::Device(kType, 0)};
  }

  void copy_data(void* target, const void* source, size_t count) const override {
    default_copy_data(target, source, count);
  }

 private:
  static void release(void* context) {
    auto* block = static_cast<uint8_t*>(context);
    size_t size = 0;
    std::memcpy(&size, block, sizeof size);
    for (const uint8_t* fence : {block + kFence, block + 2 * kFence + size}) {
      if (std::any_of(fence, fence + kFence, [](uint8_t byte) { return byte != kRubbish; })) std::abort();
    }
    note_gpu_release(reinterpret_cast<uintptr_t>(block));
    std::free(block);
  }
};

Allocator* allocator() {
  static auto* const one = new Allocator;
  return one;
}

at::Tensor empty(at::IntArrayRef size, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, allocator(), kKeys, c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                         std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(size, stride, allocator(), kKeys, c10::dtype_or_default(dtype));
}

const at::Tensor& resize(const at::Tensor& self, at::IntArrayRef size,
                         std::optional<at::MemoryFormat> /*format*/) {
  const bool changes = self.sizes() != size;
  if (changes) self.unsafeGetTensorImpl()->set_sizes_contiguous(size);
  if (changes && self.nbytes() > self.storage().nbytes()) {
    self.storage().set_data_ptr_noswap(allocator()->allocate(self.nbytes()));
    self.storage().set_nbytes(self.nbytes());
  }
  return self;  // NOLINT(bugprone-return-const-ref-from-parameter): the signature is LibTorch's.
}

/// The same memory, seen as the CPU's.
at::Tensor host_view(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  at::Tensor view = at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.scalar_type());
  view._set_conj(tensor.is_conj());
  view._set_neg(tensor.is_neg());
  return view;
}

at::Tensor copy_from(const at::Tensor& source, const at::Tensor& target, bool /*non_blocking*/) {
  const OneLaunch launch("copy", {source, target});
  if (target.numel() > 0) host_view(target).copy_(host_view(source));
  return target;
}

at::Tensor copy_from_and_resize(const at::Tensor& source, const at::Tensor& target) {
  return copy_from(source, target.resize_(source.sizes()), false);
}

/// On some CPUs, LibTorch's depthwise convolution of float16 hangs.
at::Tensor for_cpu_convolution(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kHalf ? tensor.cpu().to(at::kFloat) : tensor.cpu();
}

at::Tensor convolution(const at::Tensor& input, const at::Tensor& weight,
                       const std::optional<at::Tensor>& /*bias*/, at::IntArrayRef stride,
                       at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
                       at::IntArrayRef output_padding, int64_t groups) {
  TORCH_CHECK(input.device() == weight.device(), "a convolution mixes devices");
  const OneLaunch launch("convolution", {input, input});
  return at::convolution(for_cpu_convolution(input), for_cpu_convolution(weight), {}, stride, padding,
                         dilation, transposed, output_padding, groups)
      .to(input.scalar_type())
      .to(input.device());
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> convolution_backward(
    const at::Tensor& grad, const at::Tensor& input, const at::Tensor& weight, at::IntArrayRef stride,
    at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed, at::IntArrayRef output_padding,
    int64_t groups, std::array<bool, 3> /*wanted*/) {
  const OneLaunch launch("convolution backward", {grad, input, input});
  const auto all = at::convolution_backward(for_cpu_convolution(grad), for_cpu_convolution(input),
                                            for_cpu_convolution(weight), {}, stride, padding, dilation,
                                            transposed, output_padding, groups, {true, true, false});
  return {std::get<0>(all).to(grad.scalar_type()).to(grad.device()),
          std::get<1>(all).to(grad.scalar_type()).to(grad.device()),
          {}};
}

/// The CPU has no product whose result is wider than its factors.
at::Tensor wide_bmm(const at::Tensor& left, const at::Tensor& right, at::ScalarType dtype) {
  TORCH_CHECK(left.device() == right.device() && left.dtype() == right.dtype() && dtype == at::kFloat,
              "cuBLAS refuses this product");
  const OneLaunch launch("aten::bmm", {left, right});
  at::Tensor result = at::bmm(left.cpu().to(dtype), right.cpu().to(dtype)).to(left.device());
  launch.touches(result);
  return result;
}

/// A gather reads only some values of its first tensor, and a scatter in place writes only some. For those,
/// this returns the tensor that has as many values as they move.
std::optional<at::Tensor> values_moved(const std::string& name, c10::ArrayRef<c10::IValue> arguments) {
  if (name == "aten::gather") return arguments[2].toTensor();
  const bool scatters = name.starts_with("aten::scatter") || name.starts_with("aten::index_copy") ||
                        name.starts_with("aten::index_add");
  if (scatters && arguments[3].isTensor() && (name.ends_with('_') || arguments.back().is(arguments[0])))
    return arguments[3].toTensor();
  if (name != "aten::index_select") return std::nullopt;
  const at::Tensor& source = arguments[0].toTensor();
  std::vector<int64_t> sizes = source.sizes().vec();
  sizes[at::maybe_wrap_dim(arguments[1].toInt(), source.dim())] = arguments[2].toTensor().numel();
  return at::empty(sizes, source.options().device(at::kMeta));
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const OneLaunch launch(schema.name());
  const auto arguments = torch::jit::last(stack, schema.arguments().size());
  const std::optional<at::Tensor> moved = values_moved(schema.name(), arguments);
  const at::Tensor indexed = moved ? arguments[0].toTensor() : at::Tensor();
  const auto count = [&](const at::Tensor& tensor) {
    launch.touches(moved && tensor.is_same(indexed) ? *moved : tensor);
  };
  const auto take = [&](const at::Tensor& tensor) {
    TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, schema.name(),
                " mixes the GPU's tensors with the CPU's");
    count(tensor);
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (schema.arguments()[i].is_out()) continue;  // It is counted as a result.
    if (arguments[i].isTensor()) take(arguments[i].toTensor());
    if (arguments[i].isTensorList()) std::ranges::for_each(arguments[i].toTensorVector(), take);
  }
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
  for (const c10::IValue& result : torch::jit::last(stack, schema.returns().size())) {
    if (result.isTensor()) count(result.toTensor());
  }
}

/// One device with one stream, whose work is always done.
struct Guard final : c10::impl::NoOpDeviceGuardImpl<kType> {
  c10::Device getDevice() const override { return {kType, 0}; }
  c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, getDevice());
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

class EmulatedGpu final : public Device {
 public:
  EmulatedGpu() {
    c10::register_privateuse1_backend("emulated");  // Or autograd would ask CUDA for a stream.
    static Hooks hooks;
    at::RegisterPrivateUse1HooksInterface(&hooks);
    c10::SetAllocator(kType, allocator());
    gpu::enqueue_on_other_device = [](const gpu::AnyKernel& kernel, int64_t bytes) {
      const OneLaunch launch("cplab", {}, bytes);
      walk_grid(kernel);
    };
  }

  c10::Device torch() const override { return {kType, 0}; }
};

}  // namespace

const Device& emulated_gpu() {
  static const EmulatedGpu device;
  return device;
}

std::vector<GpuLaunch> launches_of(const std::function<void()>& body) {
  std::vector<GpuLaunch> launches;
  recorded_launches = &launches;
  const auto stop = c10::make_scope_exit([] { recorded_launches = nullptr; });
  body();
  return launches;
}

OneLaunch::OneLaunch(std::string name, const std::vector<at::Tensor>& tensors, int64_t bytes)
    : recording_(std::exchange(recorded_launches, nullptr)) {
  if (recording_ != nullptr) recording_->push_back({std::move(name), bytes});
  for (const at::Tensor& tensor : tensors) touches(tensor);
}

OneLaunch::~OneLaunch() {
  recorded_launches = recording_;
}

void OneLaunch::touches(const at::Tensor& tensor) const {
  if (recording_ == nullptr || !tensor.defined()) return;
  int64_t bytes = tensor.element_size();
  for (int64_t axis = 0; axis < tensor.dim(); ++axis)
    bytes *= tensor.stride(axis) == 0 ? 1 : tensor.size(axis);
  recording_->back().bytes += bytes;
  if (tensor.dim() > 0) recording_->back().dtypes.push_back(tensor.scalar_type());
}

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard)

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize);
  library.impl("_copy_from", copy_from);
  library.impl("_copy_from_and_resize", copy_from_and_resize);
  library.impl("convolution_overrideable", convolution);
  library.impl("convolution_backward_overrideable", convolution_backward);
  library.impl("bmm.dtype", wide_bmm);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold);
  library.impl("view_as_real", at::native::view_as_real);
  library.impl("view_as_complex", at::native::view_as_complex);
}

// Resolving a lazy conjugate would itself need this copy.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

}  // namespace cplab
