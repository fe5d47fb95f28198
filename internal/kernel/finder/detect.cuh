// The photon rule on values that package follow has written. Nothing is updated,
// so the frames do not depend on each other.
#pragma once

#include "walk.cuh"

// A warp takes PATCH_ROWS rows of a frame. Its outer lanes hold the neighbours' columns.
template <int S>
__device__ void detect(const Arguments &a) {
    constexpr int R = S / 2, HALO = R + R % 2, INNER = SIDE - 2 * HALO;
    const int across = ceil_div(a.cols, INNER), strips = across * ceil_div(a.rows, PATCH_ROWS), pitch = value_pitch(a);
    const int column = threadIdx.x % WARP * 2 - HALO;
    for (size_t task = blockIdx.x * FIND_WARPS + threadIdx.x / WARP; task < (size_t)a.frames * strips; task += gridDim.x * FIND_WARPS) {
        const int frame = task / strips, strip = task % strips, top = strip / across * PATCH_ROWS, left = strip % across * INNER + column;
        const float *values = a.values + (size_t)frame * (unsigned)(a.rows * pitch);
        float columns[2][PATCH_ROWS + 2 * R], gates[PATCH];
#pragma unroll
        for (int r = 0; r < PATCH_ROWS + 2 * R; r++) {
            const int y = top + r - R;
            const float2 pair = (unsigned)y < a.rows && (unsigned)left < a.cols ? *(const float2 *)&values[y * pitch + left] : float2{0, 0};
            columns[0][r] = pair.x, columns[1][r] = left + 1 < a.cols ? pair.y : 0;
        }
#pragma unroll
        for (int p = 0; p < PATCH; p++) gates[p] = __ldg(&a.gate[min(top + p / 2, a.rows - 1) * a.cols + min(max(left + p % 2, 0), a.cols - 1)]);

        unsigned hits = 0;
#pragma unroll
        for (int r = 0; r < PATCH_ROWS; r++) {
            const float2 sums = windows<S>(columns[0] + r, columns[1] + r, [](float x, float y) { return __fadd_rn(x, y); });
            const float2 peaks = windows<S>(columns[0] + r, columns[1] + r, [](float x, float y) { return fmaxf(x, y); });
#pragma unroll
            for (int p = 2 * r; p < 2 * r + 2; p++) {
                const float v = columns[p % 2][R + r], peak = p % 2 ? peaks.y : peaks.x, level = fmaxf(__fmul_rn(p % 2 ? sums.y : sums.x, a.inverse_size), peak);
                hits |= ((__fmul_rn(level, level) > __fmul_rn(a.sigma2, gates[p])) & (v == peak) & (v > 0)) << p;
            }
        }
        if ((unsigned)column < INNER) note_hits(a, frame, top, left, hits);
    }
}
