// Sums on a GPU; add.go is this file's twin. A thread takes a pixel through some frames, and
// keeps its sum in registers for as long as those are of one group.

#include <stdint.h>

constexpr int THREADS = 256, MOST_FRAMES = 256;

// Mirrors gpuArguments in gpu.go.
struct Arguments {
    const void *values;
    uint32_t pixels, frames;
    void *planes[MOST_FRAMES];  // of each frame, or null
};
static_assert(sizeof(Arguments) == 2064, "gpu.go has the same size");

template <typename T>
__device__ void add_whole(const Arguments &a, uint32_t pixel) {
    const T *values = static_cast<const T *>(a.values) + pixel;
    for (uint32_t frame = 0, end; frame < a.frames; frame = end) {
        long long *plane = static_cast<long long *>(a.planes[frame]);
        for (end = frame + 1; end < a.frames && a.planes[end] == plane;) end++;
        if (!plane) continue;
        long long sum = plane[pixel];
#pragma unroll 4
        for (uint32_t f = frame; f < end; f++) sum += values[(size_t)f * a.pixels];
        plane[pixel] = sum;
    }
}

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
