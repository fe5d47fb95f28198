// What the kernels of the self-correcting pedestal share. The Go files of the
// same names define the constants and explain the fields.
#pragma once

#include <stdint.h>

constexpr int THREADS = 128, WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;

constexpr int EPOCH = 64, PROBES = 16, SHIFT_SCALE = 256, MASKED_LIMIT = 32767, BRIGHT_RATIO = 32;
constexpr int DENSE_RATIO = 32, DENSE_QUANTILE = 32, STRONG_WIDTHS = 14, STRONG_LIGHT = 1 << 14;
constexpr int KEY_OF_ZERO = 0x8000, FULL_KEY = 0xFFFE;
constexpr float SATURATED = 1 << 24, LARGEST_FLOAT = 1e12f;
constexpr int FOLLOWED = 0, BRIGHT = 1, EMPTY = 2;

struct Frame {
    long long levels, spread;
    int32_t shift, status;
    long long hot;
};

struct Totals {
    long long restarts, saturated, levels, hot, bright, trend;
};

struct Shift {
    long long sum;
    int32_t quiet;
    int16_t quartile, rough;
    int32_t applied;
    int16_t sampled, measured;
};

struct Pixel {
    float level, slope, p11, p12, p22, variance, excess;
    uint8_t watched, masked, jumps, hot;
};

struct Watch {
    int32_t alone, together, calm, beside, sides, corners, joined_corners, spill, rest;
};

struct Move {
    float gauge, residual;
    uint32_t usable;
};

struct Group {
    int32_t first, end, size, needs;
};

struct Sample {
    int32_t pixel, at;
};

struct Target {
    uint32_t *values, *counts;
    int32_t pitch, count_words;
    uint32_t absent, unused;
};

// Mirrors gpuArguments in gpu.go. The frames are a chunk: part of one epoch, from a phase on.
struct Arguments {
    Target target;
    const void *raw;
    uint16_t *keys;
    const float *base;  // null if the raw values are the keys
    float *pixels;
    Watch *watches;
    int16_t *sums, *counts;
    uint16_t *probed;
    Shift *shifts;
    Move *moves;
    Totals *totals;
    Frame *log;  // the host's
    int16_t *reference;
    const int16_t *limit;
    float *mean;
    const int32_t *down, *across;
    const Group *groups;
    const Sample *samples;
    long long *fractions;
    int32_t rows, cols, stride, frames, phase;
    int32_t group_count, sample_count, unmasked;
    int32_t lift, width, deadband;
    uint32_t largest, full, full_staged;
    uint32_t key_largest, key_full, key_full_staged;
    uint32_t float_frames, keep_hot, dense;
    float unit, scale, noise, agility;
};
static_assert(sizeof(Arguments) == 288 && sizeof(Frame) == 32 && sizeof(Shift) == 24, "a test checks the same sizes in Go");

__device__ size_t thread_index() { return (size_t)blockIdx.x * THREADS + threadIdx.x; }
__device__ int ceil_div(int a, int b) { return (a + b - 1) / b; }
__device__ int clamp16(int value) { return min(max(value, -32768), 32767); }
__device__ int distance(int key, int reference, int rough) { return max(clamp16(clamp16(key - KEY_OF_ZERO - reference) - rough), -32767); }
__device__ int whole_keys(int applied) { return (applied + SHIFT_SCALE / 2) >> 8; }
__device__ bool saturates(uint32_t raw, uint32_t full, uint32_t full_staged) { return raw == full || (raw | 0x8000) == full_staged; }

__device__ const uint16_t *keys_of(const Arguments &a, int frame) { return a.keys + (size_t)frame * (unsigned)(a.rows * a.cols); }
__device__ Shift *shifts_at(const Arguments &a, int phase) { return a.shifts + (size_t)phase * (unsigned)a.group_count; }

// Pixels lie in blocks of LANES, one field after the other.
constexpr int LANES = 8;

__device__ float *fields_of(const Arguments &a, int at) { return a.pixels + (size_t)(at / LANES) * LANES * 8 + at % LANES; }

__device__ Pixel load_pixel(const Arguments &a, int at) {
    const float *f = fields_of(a, at);
    const uint32_t bits = __float_as_uint(f[7 * LANES]);
    return {f[0], f[LANES], f[2 * LANES], f[3 * LANES], f[4 * LANES], f[5 * LANES], f[6 * LANES], (uint8_t)bits, (uint8_t)(bits >> 8), (uint8_t)(bits >> 16), (uint8_t)(bits >> 24)};
}

__device__ void store_pixel(const Arguments &a, int at, const Pixel &p) {
    float *f = fields_of(a, at);
    f[0] = p.level, f[LANES] = p.slope, f[2 * LANES] = p.p11, f[3 * LANES] = p.p12, f[4 * LANES] = p.p22, f[6 * LANES] = p.excess;
    f[7 * LANES] = __uint_as_float(p.watched | p.masked << 8 | p.jumps << 16 | p.hot << 24);
}

// Every lane of the warp calls it, and gets the sum.
template <typename T>
__device__ T warp_sum(T own) {
    for (int step = WARP / 2; step; step /= 2) own += __shfl_xor_sync(ALL_LANES, own, step);
    return own;
}

// Every thread of the block calls it, and gets the sum.
__device__ long long block_sum(long long own) {
    __shared__ long long warps[THREADS / WARP];
    own = warp_sum(own);
    __syncthreads();
    if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = own;
    __syncthreads();
    long long sum = 0;
    for (long long one : warps) sum += one;
    return sum;
}

__device__ void add_to(long long *total, long long value) {
    if (value) atomicAdd((unsigned long long *)total, (unsigned long long)value);
}
