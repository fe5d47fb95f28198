// Histograms on a GPU; kernels.go and bands.go are this file's twins.

#include <stdint.h>

constexpr int THREADS = 128, WARP = 32;
constexpr int AHEAD = 16;  // frames whose loads are in flight together
constexpr float LARGEST_FLOAT = 1e12f;
constexpr int BELOW = 0, ABOVE = 1, ABSENT = 2, INFINITE = 3, OUTSIDE_KINDS = 4;

// Mirrors gpuArguments in gpu.go.
struct Arguments {
    const void *frames;
    void *counts;  // of all frames, unless there are targets
    unsigned long long *outside;
    const uint8_t *masked;
    const float *base, *gate;
    float *offset;
    void *const *targets;  // the counts of each frame's group, or null for a frame in none
    float *values;
    // Zone z belongs to the regions members[first_members[z]] up to members[first_members[z + 1]].
    const int32_t *zones, *first_members, *members;
    double lo, hi;
    int32_t bins, pixels, frame_count;
    uint32_t largest;
    float weight;
};
static_assert(sizeof(Arguments) == 136, "the size of gpuArguments");

__device__ bool is_present(uint16_t raw, const Arguments &a) { return raw <= a.largest; }
__device__ bool is_present(float raw, const Arguments &) { return fabsf(raw) <= LARGEST_FLOAT; }

// Returns a value less its plain pedestal, and updates that.
template <typename T>
__device__ float track(T stored, float base, float &offset, float gate, const Arguments &a) {
    const float v = is_present(stored, a) ? __fsub_rn(__fsub_rn(stored, base), offset) : nanf("");
    if (fabsf(v) < gate) offset = __fadd_rn(offset, __fmul_rn(a.weight, v));
    return v;
}

struct Axis {
    double lo, hi, width, bins, scale;
    int last;

    __device__ Axis(const Arguments &a)
        : lo(a.lo), hi(a.hi), width(__dsub_rn(a.hi, a.lo)), bins(a.bins), scale(__ddiv_rn(bins, width)), last(a.bins - 1) {}

    __device__ bool holds(double value) const { return value >= lo && value < hi; }

    // Axis.Bin in axis.go: the nearest edge, and then the value's side of it.
    __device__ int bin_of(double value) const {
        const int nearest = min(__double2int_rn(__dmul_rn(__dsub_rn(value, lo), scale)), last);
        return nearest - (value < __dadd_rn(lo, __ddiv_rn(__dmul_rn(nearest, width), bins)));
    }

    __device__ int kind_of(double value) const { return isnan(value) ? ABSENT : isinf(value) ? INFINITE : value < lo ? BELOW : ABOVE; }
};

// Every lane of the warp calls it.
__device__ void add_up(unsigned long long *total, unsigned long long own) {
    for (int step = WARP / 2; step; step /= 2) own += __shfl_down_sync(0xFFFFFFFFu, own, step);
    if (threadIdx.x % WARP == 0 && own) atomicAdd(total, own);
}

// A spectrum for each pixel. A thread takes one pixel through the whole batch, and the grid is kept
// small. So the bins in use at one time fit in the L2 cache, where an increment is cheap.
template <typename T, bool TRACK>
__device__ void fill(const Arguments &a) {
    const Axis axis(a);
    unsigned long long below = 0, above = 0, absent = 0, infinite = 0;
    for (int pixel = blockIdx.x * THREADS + threadIdx.x; pixel < a.pixels; pixel += gridDim.x * THREADS) {
        if (a.masked[pixel]) continue;
        const size_t spectrum = (size_t)pixel * a.bins;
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
                if constexpr (TRACK) value = track(stored[k], base, offset, gate, a);
                uint32_t *counts = (uint32_t *)(a.targets ? a.targets[first + k] : a.counts);
                if (!counts) continue;
                __builtin_assume(__isGlobal(counts));
                if (axis.holds(value))
                    atomicAdd(counts + spectrum + axis.bin_of(value), 1);
                else if (isnan(value))
                    absent++;
                else if (isinf(value))
                    infinite++;
                else if (value < a.lo)
                    below++;
                else
                    above++;
            }
        }
        if constexpr (TRACK) a.offset[pixel] = offset;
    }
    add_up(a.outside + BELOW, below), add_up(a.outside + ABOVE, above);
    add_up(a.outside + ABSENT, absent), add_up(a.outside + INFINITE, infinite);
}

// Writes a batch less its plain pedestal, for pool.
template <typename T>
__device__ void subtract(const Arguments &a) {
    const int pixel = blockIdx.x * THREADS + threadIdx.x;
    if (pixel >= a.pixels || a.masked[pixel]) return;
    const float base = a.base[pixel], gate = a.gate[pixel];
    float offset = a.offset[pixel];
    size_t at = pixel;
#pragma unroll 4
    for (int frame = 0; frame < a.frame_count; frame++, at += a.pixels) a.values[at] = track(__ldg((const T *)a.frames + at), base, offset, gate, a);
    a.offset[pixel] = offset;
}

constexpr int POOL_THREADS = 512, CHUNK = 16384, CACHED = 4096;
constexpr uint32_t FREE = 0xFFFFFFFFu;

// Adds to a counter of a zone, in each of its regions. Past the bins come the kinds of values outside.
__device__ void add_to_regions(const Arguments &a, unsigned long long *counts, int zone, int place, unsigned long long count) {
    const int first = a.first_members[zone], end = a.first_members[zone + 1];
    if (place >= a.bins) {
        atomicAdd(a.outside + (place - a.bins), count * (end - first));
        return;
    }
    for (int i = first; i < end; i++) atomicAdd(counts + (size_t)a.members[i] * a.bins + place, count);
}

// A spectrum for each region. A block takes a chunk of one frame. Most values fall in a few bins, so it
// counts in a cache in shared memory, of which each entry belongs to the first counter that asks for it.
template <typename T>
__device__ void pool(const Arguments &a) {
    __shared__ uint32_t owners[CACHED], tally[CACHED];
    const int chunks = (a.pixels + CHUNK - 1) / CHUNK, frame = blockIdx.x / chunks, first = blockIdx.x % chunks * CHUNK;
    unsigned long long *counts = (unsigned long long *)(a.targets ? a.targets[frame] : a.counts);
    if (!counts) return;  // the whole block does
    for (int i = threadIdx.x; i < CACHED; i += POOL_THREADS) owners[i] = FREE, tally[i] = 0;
    __syncthreads();

    const Axis axis(a);
    const uint32_t places = a.bins + OUTSIDE_KINDS;
    const T *values = (const T *)a.frames + (size_t)frame * a.pixels;
    for (int pixel = first + threadIdx.x; pixel < min(first + CHUNK, a.pixels); pixel += POOL_THREADS) {
        const double value = __ldcs(values + pixel);
        const int zone = __ldg(a.zones + pixel);
        if (__ldg(a.masked + pixel)) continue;
        const int place = axis.holds(value) ? axis.bin_of(value) : a.bins + axis.kind_of(value);
        const uint32_t counter = zone * places + place;
        const uint32_t entry = (zone * 67u + place) % CACHED;  // which keeps the zones' noise peaks apart
        const uint32_t owner = atomicCAS(owners + entry, FREE, counter);
        if (owner == FREE || owner == counter)
            atomicAdd(tally + entry, 1);
        else
            add_to_regions(a, counts, zone, place, 1);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < CACHED; i += POOL_THREADS)
        if (tally[i]) add_to_regions(a, counts, owners[i] / places, owners[i] % places, tally[i]);
}

#define KERNEL(NAME, BLOCK, ...) \
    extern "C" __global__ void __launch_bounds__(BLOCK) NAME(Arguments a) { __VA_ARGS__(a); }

KERNEL(raw_uint16, THREADS, fill<uint16_t, false>)
KERNEL(raw_uint32, THREADS, fill<uint32_t, false>)
KERNEL(raw_float32, THREADS, fill<float, false>)
KERNEL(raw_float64, THREADS, fill<double, false>)
KERNEL(track_uint16, THREADS, fill<uint16_t, true>)
KERNEL(track_float32, THREADS, fill<float, true>)
KERNEL(subtract_uint16, THREADS, subtract<uint16_t>)
KERNEL(subtract_float32, THREADS, subtract<float>)
KERNEL(pool_uint16, POOL_THREADS, pool<uint16_t>)
KERNEL(pool_uint32, POOL_THREADS, pool<uint32_t>)
KERNEL(pool_float32, POOL_THREADS, pool<float>)
KERNEL(pool_float64, POOL_THREADS, pool<double>)
