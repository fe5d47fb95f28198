// Writes the records, at the places that find has worked out.
#pragma once

#include "arguments.cuh"

constexpr int GATHER_THREADS = 256;

// One warp writes the records of one row. Lanes take consecutive words, across records.
//
// Records are as in a .clust file, with two words left before each frame for its
// header. Those of the first narrow_frames have 16-bit values, and no such gaps.
template <int S>
__device__ void gather(const Arguments &a) {
    constexpr int R = S / 2, RECORD = 1 + S * S, WARPS = GATHER_THREADS / WARP;
    __shared__ uint16_t centres[WARPS][WARP * WARP];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int line = blockIdx.x * WARPS + warp, words = ceil_div(a.cols, WARP), pitch = value_pitch(a);
    if (line >= a.frames * a.rows) return;
    const int frame = line / a.rows, y = line % a.rows;
    const float *values = a.values + (size_t)frame * a.rows * pitch;
    uint64_t cluster = (uint64_t)a.frame_starts[frame] + a.row_starts[line];

    for (int first = 0; first < words; first += WARP) {
        unsigned bits = first + lane < words ? a.hit_bits[(size_t)line * words + first + lane] : 0;
        const uint64_t at = cluster * RECORD + 2 * (frame + 1);
        if (at >= a.out_end) return;
        const int through = sum_through_lane(__popc(bits)), clusters = __shfl_sync(ALL_LANES, through, WARP - 1);
        for (int i = through - __popc(bits); bits; bits &= bits - 1) centres[warp][i++] = (first + lane) * WARP + __ffs(bits) - 1;
        __syncwarp();

#pragma unroll 4
        for (int i = lane; i < clusters * RECORD; i += WARP) {
            if (at + i < a.out_first || at + i >= a.out_end) continue;
            const int x = centres[warp][i / RECORD], cell = i % RECORD - 1;
            const int row = y - R + cell / S, column = x - R + cell % S;
            const bool inside = cell >= 0 && row >= 0 && row < a.rows && column >= 0 && column < a.cols;
            const float v = inside ? __ldg(&values[row * pitch + column]) : 0;
            uint32_t word = __float2int_rz(__fadd_rn(v, copysignf(0.49999997f, v)));
            if (a.float_values) word = is_absent(v) ? 0 : __float_as_uint(v);
            if (frame < a.narrow_frames) {
                uint16_t *half = (uint16_t *)a.out + cluster * (RECORD + 1) + i + i / RECORD;
                if (cell < 0) half[0] = x;
                half[1] = cell < 0 ? y : word;
                if ((int32_t)word != (int16_t)word) *a.too_wide = 1;
            } else {
                a.out[at + i - a.out_first] = cell < 0 ? x | (uint32_t)y << 16 : word;
            }
        }
        __syncwarp();
        cluster += clusters;
    }
}
