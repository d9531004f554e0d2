#include <algorithm>
#include <cmath>

#include "kernels/host/floats.hpp"

// After Floats.
#include "kernels/add_bias.hpp"
#include "kernels/group_norm.hpp"
#include "kernels/tokens.hpp"

namespace shape::kernels {
namespace {

/// One thread as GroupNorm's team, with all of an example's channels.
class ThreadTeam {
 public:
  ThreadTeam(const auto& work, int row, float* totals)
      : row(row), channels_(work.channels), pixel_count_(work.pixels), totals_(totals) {}

  static Image<const float> stage(int /*index*/, const Image<const float>& image) { return image; }
  static Image<float> reuse(const Image<const float>& /*staged*/, const Image<float>& output) {
    return output;
  }

  float& total(int which, int c) const { return totals_[which * channels_ + c]; }

  void for_channels(const auto& function) const {
    for (int c = 0; c < channels_; ++c) function(c);
  }

  void for_pixels(const auto& visit) const {
    for_chunks([&](int c, int first, int end) {
      const auto body = visit(c);
      for (int pixel = first; pixel < end; ++pixel) body(pixel);
    });
  }

  template <int kCount>
  void sum(const auto& visit) const {
    std::fill_n(totals_, kCount * channels_, 0.F);
    for_chunks([&](int c, int first, int end) {
      const auto body = visit(c);
      Floats local[kCount] = {};
      for (int pixel = first; pixel < end; ++pixel) body(pixel, local);
      for (int i = 0; i < kCount; ++i) store(&total(i, c), load(&total(i, c)) + local[i]);
    });
  }

  int row;

 private:
  /// A few pixels at a time, which stay in the first cache while each pack of channels is done.
  void for_chunks(const auto& function) const {
    const int chunk_size = std::max(8, 2048 / channels_);
    for (int first = 0; first < pixel_count_; first += chunk_size) {
      const int end = std::min(first + chunk_size, pixel_count_);
      for (int c = 0; c < channels_; c += kPack) function(c, first, end);
    }
  }

  int channels_;
  int pixel_count_;
  float* totals_;
};

template <typename Work>
[[gnu::flatten]] void normalise_row(const Work norm, int row) {
  float totals[Work::kTotals * GroupNorm::kMaxChannels];
  normalise<float>(norm, ThreadTeam(norm, row, totals));
}

void normalise_rows(const auto& norm) {
#pragma omp parallel for
  for (int row = 0; row < norm.rows; ++row) normalise_row(norm, row);
}

/// One thread as the team of a stretch of tokens.
struct TokenThread : Stretch {
  using Stretch::Stretch;

  void mean(const auto& of, const auto& keep) const {
    for (int64_t token = first; token < end; ++token) {
      Floats total{};
      for_packs([&](int c) { total += of(token, c); });
      keep(token, sum_of(total) / channels);
    }
  }

  void for_packs(const auto& function) const {
    for (int c = 0; c < channels; c += kPack) function(c);
  }
};

template <typename Work>
[[gnu::flatten]] void join_one(const Work join, int64_t stretch) {
  join_stretch<float>(join, TokenThread(join, stretch));
}

void join_all(const auto& join) {
#pragma omp parallel for
  for (int64_t i = 0; i < int64_t{join.rows} * join.stretches(); ++i) join_one(join, i);
}

class HostKernels final : public Kernels, TokenKernels {
 public:
  void for_each(const Elementwise& work, int64_t count, void* /*stream*/) const override {
    std::visit(
        [count](const auto typed) {
#pragma omp parallel for if (count > 1024)
          for (int64_t i = 0; i < count; ++i) typed(i);
        },
        work);
  }

  void update(const ApplyUpdate& work, int64_t count, void* /*working*/, Scalar /*float32*/,
              void* /*stream*/) const override {
    const UpdatePlan plan = *work.plan;
    if (plan.skip) return;
    // Whole blocks, so that no weight's rounding depends on where a thread's share ends.
    constexpr int64_t kBlock = 4096;
#pragma omp parallel for firstprivate(work, plan)
    for (int64_t first = 0; first < count; first += kBlock) {
      const int64_t end = std::min(first + kBlock, count);
#pragma omp simd
      for (int64_t i = first; i < end; ++i) work(i, plan);
    }
  }

  void add_bias(const AddBias& work, void* /*stream*/) const override {
#pragma omp parallel for
    for (int64_t pack = 0; pack < work.count / kPack; ++pack) kernels::add_bias<float>(work, pack);
  }

  void sum_pixels(const SumPixels& work, void* /*stream*/) const override {
#pragma omp parallel for
    for (int row = 0; row < work.rows; ++row) {
      float* totals = static_cast<float*>(work.sums) + int64_t{row} * work.channels;
      kernels::sum_pixels<float>(work, ThreadTeam(work, row, totals));
    }
  }

  void gather_gradients(const GatherGradients& work, void* /*stream*/) const override {
#pragma omp parallel for schedule(dynamic)
    for (const GatherGradients::Source source : work.sources) {
      float* totals = work.destination + source.offset;
      for (int i = 0; i < source.size; ++i) {
        totals[i] = (work.accumulates ? totals[i] : 0) + source.sum_rows<float>(i);
      }
    }
  }

  void group_norm(const GroupNormForward& work, void*) const override { normalise_rows(work); }
  void group_norm(const GroupNormBackward& work, void*) const override { normalise_rows(work); }
  void group_norm(const GroupNormTangent& work, void*) const override { normalise_rows(work); }

  const TokenKernels* for_tokens() const override { return this; }
  void run(const JoinForward& work, void*) const override { join_all(work); }
  void run(const JoinBackward& work, void*) const override { join_all(work); }

  void run(const Gelu& work, void* /*stream*/) const override {
#pragma omp parallel for firstprivate(work)
    for (int64_t pack = 0; pack < work.count / kPack; ++pack) gelu<float>(work, pack);
  }
};

}  // namespace

const Kernels& host_kernels() {
  static const HostKernels kernels;
  return kernels;
}

}  // namespace shape::kernels
