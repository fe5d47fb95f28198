// What the finder's kernels share.
#pragma once

#include <stdint.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;
constexpr int FIND_THREADS = 512, FIND_WARPS = FIND_THREADS / WARP;

constexpr uint32_t ABSENT_BITS = 0x80000000u;  // v = -0
constexpr float LARGEST_FLOAT = 1e12f;

struct Counts {
    uint32_t clusters, updated, missing, unusable, stale;
};

struct Planes {
    float *base, *offset, *variance;
};

// Mirrors gpuArguments in gpu_arguments.go.
struct Arguments {
    Planes now, spare;  // each leg reads one and writes the other
    const float *gate;  // null to track
    uint32_t *hit_map;
    uint8_t *seen;
    const void *raw;
    float *values, *medians;
    uint32_t *hit_bits, *row_starts, *frame_starts;
    Counts *counts, *host_counts;
    uint32_t *too_wide;  // the host's: set if a value does not fit 16 bits
    uint32_t *out;
    uint64_t out_first, out_end;  // the words of the batch's output that out takes
    int32_t rows, cols, frames, narrow_frames;
    int32_t leg_frames, halo;
    int32_t group_rows, group_cols;
    int32_t period, phase, recover;
    uint32_t largest, float_frames, float_values;
    float sigma2, inverse_size, weight, keep, least_variance;
};

__device__ int ceil_div(int a, int b) { return (a + b - 1) / b; }
__device__ bool is_absent(float v) { return __float_as_uint(v) == ABSENT_BITS; }

// Rows of v have an even length, so that a thread stores two at once.
__device__ int value_pitch(const Arguments &a) { return (a.cols + 1) & ~1; }

// Returns the sum of own over the lanes up to this one.
__device__ uint32_t sum_through_lane(uint32_t own) {
    for (int step = 1; step < WARP; step *= 2) {
        uint32_t before = __shfl_up_sync(ALL_LANES, own, step);
        if (threadIdx.x % WARP >= step) own += before;
    }
    return own;
}

// Returns the number that a pixel's bits stand for, or NaN if it is unusable.
__device__ float number_of(const Arguments &a, uint32_t raw) {
    // Adding 0 keeps a stored -0 from reading as absent.
    const float value = a.float_frames ? __fadd_rn(__uint_as_float(raw), 0) : (float)raw;
    return (a.float_frames ? fabsf(value) <= LARGEST_FLOAT : raw <= a.largest) ? value : nanf("");
}
