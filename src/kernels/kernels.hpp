#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "kernels/adam.hpp"
#include "kernels/batch.hpp"
#include "kernels/dropout.hpp"

// Marks mathematics that is compiled for the GPU by nvcc, and for the CPU by the host's compiler.
#ifdef __CUDACC__
#define SHAPE_KERNEL __device__ __forceinline__
#define SHAPE_PRAGMA(text) _Pragma(#text)
#define SHAPE_UNROLL_BY(count) SHAPE_PRAGMA(unroll count)
#else
#define SHAPE_KERNEL inline
#define SHAPE_UNROLL_BY(count)
#endif

namespace shape::kernels {

enum class Scalar { float32, bf16, fp16 };

using Elementwise = std::variant<DrawExamples, Corrupt, FillNormal, FillDropout, PlanUpdate>;

/// y = dropout(silu(group_norm(x + shift))) on rows of pixels × channels, all of type `scalar`.
/// The channels are a multiple of kPack and at most kMaxChannels.
struct GroupNorm {
  static constexpr int kMaxChannels = 2048;
  static constexpr int kTotals = 2;  ///< the most sums over the pixels at a time
  static constexpr int kWorkspace = 6;

  Scalar scalar;
  int rows;
  int pixels;
  int channels;
  int groups;
  float epsilon;
  bool silu;
  Dropout dropout;
  const void* x;
  const void* affine;     ///< the channels' gains, then their biases
  int64_t affine_stride;  ///< from one row's to the next; 0 if they share one
  float* statistics;      ///< rows × 3 × channels, from the forward pass for the backward one
};

struct GroupNormForward : GroupNorm {
  const void* shift;  ///< rows × channels, or null
  int64_t shift_stride;
  void* y;
  /// The input may be two tensors to concatenate: `x` then has only the channels before the last
  /// `tail_channels`, and the whole input is also written to `concatenated`.
  int tail_channels = 0;
  const void* x_tail = nullptr;
  void* concatenated = nullptr;
};

struct GroupNormBackward : GroupNorm {
  const void* y_gradient;
  void* x_gradient;
  void* affine_gradient;  ///< rows × 2 × channels: the caller sums the rows, in a fixed order
  void* shift_gradient;   ///< rows × channels, or null
  float* workspace;       ///< rows × kWorkspace × channels
  const void* x_gradient_addend = nullptr;  ///< what x's other consumer adds to its gradient
  /// The gradient of the last `tail_channels` goes to `x_tail_gradient`, not to `x_gradient`.
  int tail_channels = 0;
  void* x_tail_gradient = nullptr;
};

/// How the output and the three gradients change along a direction, with y's gradient held fixed.
/// The changes of the gradients go where the gradients would. Float32 only.
struct GroupNormTangent : GroupNormBackward {
  static constexpr int kTotals = 4;

  const float* x_change;
  const float* affine_change;
  const float* shift_change;  ///< rows × channels, or null
  float* y_change;
};

/// y += bias + residual, on `count` values in rows of `channels`, a multiple of kPack.
struct AddBias {
  Scalar scalar;
  int64_t count;
  int channels;
  const void* bias;
  const void* residual;  ///< or null
  void* y;
};

/// Sums rows × pixels × channels values over the pixels. The channels are a multiple of kPack.
struct SumPixels {
  Scalar scalar;
  int rows;
  int pixels;
  int channels;
  const void* x;
  void* sums;  ///< rows × channels
};

/// Sums each parameter's partial gradients into a flat float32 buffer.
struct GatherGradients {
  struct Source {
    const void* partials;  ///< row_count × size, of type `scalar`
    int offset;            ///< in `destination`
    int size;
    int row_count;

    template <typename T>
    SHAPE_PORTABLE float sum_rows(int index) const {
      const T* column = static_cast<const T*>(partials) + index;
      float total = 0;
      SHAPE_UNROLL_BY(16)
      for (int row = 0; row < row_count; ++row) {
        total += static_cast<float>(column[int64_t{row} * size]);
      }
      return total;
    }
  };

  Scalar scalar;
  std::span<const Source> sources;
  float* destination;
  bool accumulates;  ///< adds to `destination`, rather than overwriting it
};

/// A number for each example and channel. With a stride of 0, the examples share one row.
struct PerExample {
  const void* values;
  int64_t stride;
};

/// stream = x + gate·branch and y = layer_norm(stream)·(1 + scale) + shift, on rows of
/// tokens × channels, all of type `scalar`. The channels are a multiple of kPack.
struct Join {
  static constexpr float kEpsilon = 1e-6F;
  static constexpr int kStretch = 16;  ///< tokens that are done together

  struct Moments {
    float mean, inverse_deviation;  ///< from the forward pass
    float level, along;             ///< the backward pass's own
  };

  SHAPE_PORTABLE int stretches() const { return (tokens + kStretch - 1) / kStretch; }

  Scalar scalar;
  int rows;
  int tokens;
  int channels;
  void* stream;
  const void* branch;
  PerExample gate;
  PerExample scale;
  Moments* moments;  ///< rows × tokens
};

struct JoinForward : Join {
  const void* x;
  PerExample shift;
  void* y;
};

struct JoinBackward : Join {
  const void* stream_gradient;
  const void* y_gradient;
  void* x_gradient;
  void* branch_gradient;
  /// rows × stretches × 3 × channels: each stretch's part in the gradients of gate, shift and
  /// scale.
  float* sums;
};

/// GELU of `count` values, a multiple of kPack; or with `y_gradient`, the gradient of x.
struct Gelu {
  Scalar scalar;
  int64_t count;
  const void* x;
  const void* y_gradient;
  void* result;
};

/// The kernels that only a transformer needs.
class TokenKernels {
 public:
  virtual ~TokenKernels() = default;
  virtual void run(const JoinForward& work, void* stream) const = 0;
  virtual void run(const JoinBackward& work, void* stream) const = 0;
  virtual void run(const Gelu& work, void* stream) const = 0;
};

/// Launches SHAPE's kernels on a stream. Tests also run the GPU's implementation on the host.
class Kernels {
 public:
  virtual ~Kernels() = default;
  virtual void for_each(const Elementwise& work, int64_t count, void* stream) const = 0;
  /// Also writes the new weights to `working` as `scalar`, unless that is float32.
  virtual void update(const ApplyUpdate& work, int64_t count, void* working, Scalar scalar,
                      void* stream) const = 0;
  virtual void group_norm(const GroupNormForward& work, void* stream) const = 0;
  virtual void group_norm(const GroupNormBackward& work, void* stream) const = 0;
  virtual void group_norm(const GroupNormTangent& work, void* stream) const = 0;
  virtual void add_bias(const AddBias& work, void* stream) const = 0;
  virtual void sum_pixels(const SumPixels& work, void* stream) const = 0;
  virtual void gather_gradients(const GatherGradients& work, void* stream) const = 0;
  /// Without them, a transformer uses ATen's operations.
  virtual const TokenKernels* for_tokens() const { return nullptr; }
};

const Kernels& cuda_kernels();
/// For the CPU, in float32 only.
const Kernels& host_kernels();

}  // namespace shape::kernels
