// Per-pixel histograms on a GPU; kernels.go is this file's twin.
//
// A thread takes one pixel through the whole batch, and the grid is kept small.
// So the bins in use at one time fit in the L2 cache, where an increment is cheap.

#include <stdint.h>

constexpr int THREADS = 128, WARP = 32;
constexpr int AHEAD = 16;  // frames whose loads are in flight together
constexpr float LARGEST_FLOAT = 1e12f;

struct Outside {
    unsigned long long below, above, absent, infinite;
};

// Mirrors gpuArguments in gpu.go.
struct Arguments {
    const void *frames;
    uint32_t *counts;
    Outside *outside;
    const uint8_t *masked;
    const float *base, *gate;
    float *offset;
    double lo, hi;
    int32_t bins, pixels, frame_count;
    uint32_t largest;
    float weight;
};

__device__ bool is_present(uint16_t raw, const Arguments &a) { return raw <= a.largest; }
__device__ bool is_present(float raw, const Arguments &) { return fabsf(raw) <= LARGEST_FLOAT; }

// Every lane of the warp calls it.
__device__ void add_up(unsigned long long *total, unsigned long long own) {
    for (int step = WARP / 2; step; step /= 2) own += __shfl_down_sync(0xFFFFFFFFu, own, step);
    if (threadIdx.x % WARP == 0 && own) atomicAdd(total, own);
}

template <typename T, bool TRACK>
__device__ void fill(const Arguments &a) {
    const double width = __dsub_rn(a.hi, a.lo), bins = a.bins, scale = __ddiv_rn(bins, width);
    // Axis.Bin in axis.go: the nearest edge, and then the value's side of it.
    const auto bin_of = [&](double value) {
        const int nearest = min(__double2int_rn(__dmul_rn(__dsub_rn(value, a.lo), scale)), a.bins - 1);
        return nearest - (value < __dadd_rn(a.lo, __ddiv_rn(__dmul_rn(nearest, width), bins)));
    };
    Outside own = {};
    for (int pixel = blockIdx.x * THREADS + threadIdx.x; pixel < a.pixels; pixel += gridDim.x * THREADS) {
        if (a.masked[pixel]) continue;
        uint32_t *counts = a.counts + (size_t)pixel * a.bins;
        float base = 0, offset = 0, gate = 0;
        if constexpr (TRACK) base = a.base[pixel], offset = a.offset[pixel], gate = a.gate[pixel];

        for (int first = 0; first < a.frame_count; first += AHEAD) {
            T stored[AHEAD];
#pragma unroll
            for (int k = 0; k < AHEAD; k++)
                stored[k] = __ldcs((const T *)a.frames + (size_t)min(first + k, a.frame_count - 1) * a.pixels + pixel);
#pragma unroll
            for (int k = 0; k < AHEAD; k++) {
                if (first + k >= a.frame_count) break;
                double value = stored[k];
                if constexpr (TRACK) {
                    float v = is_present(stored[k], a) ? __fsub_rn(__fsub_rn(stored[k], base), offset) : nanf("");
                    if (fabsf(v) < gate) offset = __fadd_rn(offset, __fmul_rn(a.weight, v));
                    value = v;
                }
                if (value >= a.lo && value < a.hi)
                    atomicAdd(&counts[bin_of(value)], 1);
                else if (isnan(value))
                    own.absent++;
                else if (isinf(value))
                    own.infinite++;
                else if (value < a.lo)
                    own.below++;
                else
                    own.above++;
            }
        }
        if constexpr (TRACK) a.offset[pixel] = offset;
    }
    add_up(&a.outside->below, own.below), add_up(&a.outside->above, own.above);
    add_up(&a.outside->absent, own.absent), add_up(&a.outside->infinite, own.infinite);
}

#define KERNEL(NAME, T, TRACK) \
    extern "C" __global__ void __launch_bounds__(THREADS) NAME(Arguments a) { fill<T, TRACK>(a); }

KERNEL(raw_uint16, uint16_t, false)
KERNEL(raw_uint32, uint32_t, false)
KERNEL(raw_float32, float, false)
KERNEL(raw_float64, double, false)
KERNEL(track_uint16, uint16_t, true)
KERNEL(track_float32, float, true)
