#include "runtime/cuda/identity.hpp"

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include "support/error.hpp"

namespace cplab {

processes::Gpu identify_gpu(const Device& gpu) {
  // From CUDA 11.4 on, this function of the driver tells a GPU's MIG instances apart. It is looked up at run
  // time, so that the build needs no driver.
  constexpr unsigned kVersion = 11'040;
  void* function = nullptr;
  C10_CUDA_CHECK(
      cudaGetDriverEntryPointByVersion("cuDeviceGetUuid", &function, kVersion, cudaEnableDefault, nullptr));
  const auto get_uuid = reinterpret_cast<CUresult (*)(CUuuid*, CUdevice)>(function);
  CUuuid uuid{};
  if (get_uuid == nullptr || get_uuid(&uuid, gpu.torch().index()) != CUDA_SUCCESS)
    throw MachineError("the CUDA driver does not give the GPU's UUID.");

  std::string text;  // As nvidia-smi -L writes it.
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<uint8_t>(uuid.bytes[i]));
  }
  return {.uuid = text, .visible = c10::cuda::device_count()};
}

}  // namespace cplab
