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

// The sums of zones, in the order of their twin total.go, with marks as 0.
constexpr int LANES = 16, AHEAD = 64;

struct Stretch { int32_t start, end, zone; };

// Mirrors totalArguments in total_gpu.go.
struct TotalArguments {
    const void *values;
    const Stretch *stretches;  // by zone
    const uint32_t *firsts;    // of each zone's stretches, and their end
    double *of_stretches, *of_zones;
    uint32_t pixels, frames, stretch_count, zone_count;
};
static_assert(sizeof(TotalArguments) == 56, "total_gpu.go has the same size");

// Half a warp takes a stretch of a frame.
template <typename T, typename Sum>
__device__ void total(const TotalArguments &a) {
    const size_t item = ((size_t)blockIdx.x * THREADS + threadIdx.x) / LANES;
    if (item >= (size_t)a.frames * a.stretch_count) return;
    const int lane = threadIdx.x % LANES;
    const unsigned half = 0xFFFFu << (threadIdx.x & LANES);
    const Stretch s = a.stretches[item % a.stretch_count];
    const T *values = static_cast<const T *>(a.values) + item / a.stretch_count * a.pixels;
    const auto term = [](T value) { return Sum(is_mark(value) ? T(0) : value); };
    const int32_t middle = s.start + (s.end - s.start) / LANES * LANES;
    Sum own = 0, quarters[4] = {};
    int32_t first = s.start;
    for (; middle - first >= AHEAD * LANES; first += AHEAD * LANES) {  // a long stretch has few threads, so each keeps many loads in flight
        T loaded[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; i++) loaded[i] = values[first + lane + i * LANES];
        __syncwarp(half);  // which keeps the loads ahead of the additions
#pragma unroll
        for (int i = 0; i < AHEAD; i++) own += term(loaded[i]);
    }
    for (; first < middle; first += LANES) own += term(values[first + lane]);
#pragma unroll
    for (int other = 0; other < LANES; other++) quarters[other % 4] += __shfl_sync(half, own, other, LANES);
    if (lane != 0) return;
    Sum sum = (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
    for (int32_t pixel = middle; pixel < s.end; pixel++) sum += term(values[pixel]);
    a.of_stretches[item] = sum;
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) total_int32(const TotalArguments a) { total<int32_t, long long>(a); }
extern "C" __global__ void __launch_bounds__(THREADS, 1) total_float32(const TotalArguments a) { total<float, double>(a); }

extern "C" __global__ void __launch_bounds__(THREADS) total_zones(const TotalArguments a) {
    const size_t item = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (item >= (size_t)a.frames * a.zone_count) return;
    const uint32_t zone = item % a.zone_count;
    const double *of_stretches = a.of_stretches + item / a.zone_count * a.stretch_count;
    double sum = 0;
    for (uint32_t i = a.firsts[zone]; i < a.firsts[zone + 1]; i++) sum += of_stretches[i];
    a.of_zones[item] = sum;
}
