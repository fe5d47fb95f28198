// The self-correcting pedestal on a GPU. gpu.go launches the kernels, and the other
// Go files are their twins. scripts/ptx.sh compiles with -fmad=false, so each
// operation on floats is rounded as it is written, and none is fused.

#include "renew.cuh"
#include "shifts.cuh"

// A thread takes a pixel through the chunk.
extern "C" __global__ void __launch_bounds__(THREADS) follow_quantise(const Arguments a) {
    const int pixel = thread_index(), pixels = a.rows * a.cols;
    if (pixel >= pixels) return;
    const float base = a.base[pixel / a.cols * a.stride + pixel % a.cols];
    for (size_t i = pixel; i < (size_t)a.frames * pixels; i += pixels) {
        const uint32_t whole = a.float_frames ? 0 : ((const uint16_t *)a.raw)[i];
        const float raw = a.float_frames ? ((const float *)a.raw)[i] : (float)whole;
        int key = __float2int_rn(fminf(fmaxf((raw - base) * a.scale, -KEY_OF_ZERO), FULL_KEY - 1 - KEY_OF_ZERO)) + KEY_OF_ZERO;
        if (!(fabsf(raw) <= LARGEST_FLOAT) || whole > a.largest) key = 0xFFFF;
        a.keys[i] = saturates(whole, a.full, a.full_staged) ? FULL_KEY : key;
    }
}

constexpr int SUBTRACT_FRAMES = 8;

// A thread takes a pixel through a few frames; view.go is its twin.
extern "C" __global__ void __launch_bounds__(THREADS) follow_subtract(const Arguments a) {
    const int pixels = a.rows * a.cols, blocks = ceil_div(pixels, THREADS);
    const int pixel = blockIdx.x % blocks * THREADS + threadIdx.x, first = blockIdx.x / blocks * SUBTRACT_FRAMES;
    if (pixel >= pixels) return;
    const int x = pixel % a.cols, y = pixel / a.cols, g = a.down[y] + a.across[x];
    const float mean = a.mean[y * a.stride + x], scale = a.unit / SHIFT_SCALE;
    uint32_t stored[SUBTRACT_FRAMES];
    int applied[SUBTRACT_FRAMES];
#pragma unroll
    for (int k = 0; k < SUBTRACT_FRAMES; k++) {
        const int frame = min(first + k, a.frames - 1);
        const size_t i = (size_t)frame * pixels + pixel;
        stored[k] = a.float_frames ? ((const uint32_t *)a.raw)[i] : ((const uint16_t *)a.raw)[i], applied[k] = shifts_at(a, a.phase + frame)[g].applied;
        if (abs(applied[k]) < a.deadband) applied[k] = 0;
    }
#pragma unroll
    for (int k = 0; k < SUBTRACT_FRAMES; k++) {
        const int frame = first + k;
        if (frame >= a.frames) break;
        // Adding 0 keeps a stored -0 from reading as absent.
        const float raw = a.float_frames ? __fadd_rn(__uint_as_float(stored[k]), 0) : (float)stored[k], v = raw - mean - (float)applied[k] * scale;
        const bool unusable = a.float_frames ? !(fabsf(raw) <= LARGEST_FLOAT) : stored[k] > a.largest;
        uint32_t bits = unusable || isnan(v) ? a.target.absent : __float_as_uint(v);
        if (!a.float_frames && saturates(stored[k], a.full, a.full_staged) && !isnan(mean)) bits = __float_as_uint(SATURATED);
        a.target.values[((size_t)frame * a.rows + y) * a.target.pitch + x] = bits;
        if (unusable && a.target.counts) {
            uint32_t *counts = a.target.counts + frame * a.target.count_words;
            if (a.float_frames || stored[k] == 0xFFFF) atomicAdd(counts, 1);
            atomicAdd(counts + 1, 1);
        }
    }
}
