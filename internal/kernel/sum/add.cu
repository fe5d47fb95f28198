// Sums on a GPU; add.go is this file's twin. A thread takes a pixel through some frames, and
// keeps its sum in registers for as long as those are of one group.

#include <stdint.h>

constexpr int WARP = 32, THREADS = 256, MOST_FRAMES = 256;

// Mirrors gpuArguments in gpu.go.
struct Arguments {
    const void *values;
    uint32_t *marked;  // a bit for each value; a frame starts on a word
    double rounder;
    uint32_t pixels, frames;
    void *planes[MOST_FRAMES];  // of each frame, or null
};
static_assert(sizeof(Arguments) == 2080, "gpu.go has the same size");

__device__ bool is_mark(uint16_t value) { return value == UINT16_MAX; }
__device__ bool is_mark(int32_t value) { return value == INT32_MIN || value == INT32_MAX; }
__device__ bool is_mark(float value) { return isnan(value); }

template <typename T>
__device__ long long as_it_is(T value, double) { return value; }

template <typename T>
__device__ long long unless_marked(T value, double) { return is_mark(value) ? 0 : value; }

__device__ double rounded(float value, double rounder) { return is_mark(value) ? 0 : __dsub_rn(__dadd_rn(value, rounder), rounder); }

template <typename T, typename Sum, Sum term(T, double)>
__device__ void add_terms(const Arguments &a, uint32_t pixel) {
    const T *values = static_cast<const T *>(a.values) + pixel;
    for (uint32_t frame = 0, end; frame < a.frames; frame = end) {
        Sum *plane = static_cast<Sum *>(a.planes[frame]);
        for (end = frame + 1; end < a.frames && a.planes[end] == plane;) end++;
        if (!plane) continue;
        Sum sum = plane[pixel];
#pragma unroll 4
        for (uint32_t f = frame; f < end; f++) sum += term(values[(size_t)f * a.pixels], a.rounder);
        plane[pixel] = sum;
    }
}

template <typename T>
__device__ void add_whole(const Arguments &a, uint32_t pixel) { add_terms<T, long long, as_it_is<T>>(a, pixel); }

template <typename T>
__device__ void sift_whole(const Arguments &a, uint32_t pixel) { add_terms<T, long long, unless_marked<T>>(a, pixel); }

__device__ void sift_rounded(const Arguments &a, uint32_t pixel) { add_terms<float, double, rounded>(a, pixel); }

template <typename T>
__device__ void add_floats(const Arguments &a, uint32_t pixel) {
    const T *values = static_cast<const T *>(a.values) + pixel;
    for (uint32_t frame = 0, end; frame < a.frames; frame = end) {
        double *plane = static_cast<double *>(a.planes[frame]);
        for (end = frame + 1; end < a.frames && a.planes[end] == plane;) end++;
        if (!plane) continue;
        double sum = plane[pixel], rest = plane[(size_t)a.pixels + pixel];
#pragma unroll 4
        for (uint32_t f = frame; f < end; f++) {
            const double value = values[(size_t)f * a.pixels], next = sum + value, part = next - sum;
            rest += (sum - (next - part)) + (value - part);
            sum = next;
        }
        plane[pixel] = sum, plane[(size_t)a.pixels + pixel] = rest;
    }
}

#define KERNEL(name, add)                                                                            \
    extern "C" __global__ void __launch_bounds__(THREADS) name(const __grid_constant__ Arguments a) { \
        const uint32_t pixel = blockIdx.x * THREADS + threadIdx.x;                                   \
        if (pixel < a.pixels) add(a, pixel);                                                         \
    }

KERNEL(add_uint8, add_whole<uint8_t>)
KERNEL(add_uint16, add_whole<uint16_t>)
KERNEL(add_uint32, add_whole<uint32_t>)
KERNEL(add_uint64, add_whole<int64_t>)  // the Scrubber refuses larger ones
KERNEL(add_int8, add_whole<int8_t>)
KERNEL(add_int16, add_whole<int16_t>)
KERNEL(add_int32, add_whole<int32_t>)
KERNEL(add_int64, add_whole<int64_t>)
KERNEL(add_float32, add_floats<float>)
KERNEL(add_float64, add_floats<double>)
KERNEL(sift_uint16, sift_whole<uint16_t>)
KERNEL(sift_int32, sift_whole<int32_t>)
KERNEL(sift_float32, sift_rounded)

// All lanes of a warp vote, those past the last pixel too.
template <typename T>
__device__ void mark(const Arguments &a) {
    const uint32_t pixel = blockIdx.x * THREADS + threadIdx.x, words = (a.pixels + WARP - 1) / WARP;
    const T *values = static_cast<const T *>(a.values) + min(pixel, a.pixels - 1);
#pragma unroll 4
    for (uint32_t frame = 0; frame < a.frames; frame++) {
        const uint32_t bits = __ballot_sync(0xFFFFFFFFu, is_mark(values[(size_t)frame * a.pixels]) && pixel < a.pixels);
        if (pixel % WARP == 0 && pixel < a.pixels) a.marked[(size_t)frame * words + pixel / WARP] = bits;
    }
}

#define MARK(name, T) \
    extern "C" __global__ void __launch_bounds__(THREADS) name(const __grid_constant__ Arguments a) { mark<T>(a); }

MARK(mark_uint16, uint16_t)
MARK(mark_int32, int32_t)
MARK(mark_float32, float)
