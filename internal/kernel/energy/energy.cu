// Energies on a GPU; kernel.go is this file's twin. A thread keeps one pixel's
// constants in registers and walks through the batch, so its count of switches
// needs no atomics.

#include <stdint.h>

constexpr int WARP = 32, THREADS = 256;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;
constexpr uint32_t BITS_G1 = 0x4000, BITS_INVALID = 0x8000, BITS_G2 = 0xC000, ALL_ONES = 0xFFFF;
constexpr uint32_t QUIET_NAN = 0x7FC00000u;
constexpr uint32_t MASKED = 0, ABSENT = 1, INVALID = 2, SATURATED = 5, CAUSES = 6;

// Mirrors gpuArguments in gpu.go. Pedestals are loaded and results are stored
// as bits, because a GPU's float instructions rewrite the payload of a NaN.
struct Arguments {
    const uint32_t *pedestal;
    const float *gain;
    uint32_t *switched;
    unsigned long long *counts;
    const uint16_t *raw;
    uint32_t *out;
    uint32_t pixels, frames, stride, stage_bits;
    uint32_t full, full_staged, followed;
    float photon;
};
static_assert(sizeof(Arguments) == 80, "gpu.go checks the same size");

extern "C" __global__ void __launch_bounds__(THREADS) convert(const Arguments a) {
    const uint32_t pixel = blockIdx.x * THREADS + threadIdx.x;
    uint32_t counts[CAUSES] = {};
    if (pixel < a.pixels) {
        const uint32_t p0 = a.pedestal[pixel], p1 = a.pedestal[pixel + a.stride], p2 = a.pedestal[pixel + 2 * a.stride];
        const float g0 = a.gain[pixel], g1 = a.gain[pixel + a.stride], g2 = a.gain[pixel + 2 * a.stride];
        uint32_t switches = 0;
        size_t at = pixel;
#pragma unroll 4
        for (uint32_t frame = 0; frame < a.frames; frame++, at += a.pixels) {
            const uint32_t r = __ldg(a.raw + at), bits = r & a.stage_bits;
            const bool in1 = bits == BITS_G1, in2 = bits == BITS_G2 && r != ALL_ONES;
            switches += in1 || in2;
            uint32_t p = in1 ? p1 : in2 ? p2 : p0;
            const float g = in1 ? g1 : in2 ? g2 : g0;
            if (bits == BITS_INVALID) p = QUIET_NAN + INVALID;
            if (r == ALL_ONES) p = QUIET_NAN + ABSENT;
            if (r == a.full || (r | 0x8000) == a.full_staged) p = QUIET_NAN + SATURATED;
            if (p0 == QUIET_NAN + MASKED) p = p0;
            const bool first = a.followed && !bits;
            const float signal = first ? __uint_as_float(a.out[at]) : __fsub_rn(__uint2float_rn(r & ~a.stage_bits), __uint_as_float(p));
            if (first && isnan(signal) && p - QUIET_NAN >= CAUSES) p = QUIET_NAN + MASKED;

            const uint32_t cause = p - QUIET_NAN;
            uint32_t result = QUIET_NAN;
            if (cause < CAUSES) {
#pragma unroll
                for (uint32_t c = 0; c < CAUSES; c++) counts[c] += cause == c;
            } else {
                float value = __fdiv_rn(signal, g);
                result = __float_as_uint(value);
                if (a.photon != 0) {
                    const int32_t rounded = __float_as_int(rintf(__fdiv_rn(value, a.photon)));
                    result = max(rounded, 0);  // whatever has the sign bit, -0 too, becomes 0
                }
            }
            a.out[at] = result;
        }
        if (switches > 0) a.switched[pixel] += switches;
    }

    // Every lane gets here, those past the last pixel too. A warp's sum is at most 32 × 65536.
#pragma unroll
    for (uint32_t c = 0; c < CAUSES; c++) {
        uint32_t sum = counts[c];
        for (int distance = WARP / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(ALL_LANES, sum, distance);
        if (threadIdx.x % WARP == 0 && sum > 0) atomicAdd(a.counts + c, static_cast<unsigned long long>(sum));
    }
}
