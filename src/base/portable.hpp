#pragma once

// Marks mathematics that is written once and compiled for both the host and the GPU.
#ifdef __CUDACC__
#define SHAPE_PORTABLE __host__ __device__ inline
#define SHAPE_UNROLL _Pragma("unroll")
#else
#define SHAPE_PORTABLE inline
#define SHAPE_UNROLL
#endif
