#pragma once

namespace cplab {

/// Names a scope for Nsight Systems and Nsight Compute: an NVTX range, or nothing in a build without CUDA.
class Trace {
 public:
  explicit Trace(const char* name) { push(name); }
  ~Trace() { pop(); }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

 private:
  static void push(const char* name);
  static void pop();
};

}  // namespace cplab
