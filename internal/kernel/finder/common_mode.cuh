// The common mode of a readout group; package commonmode is this file's twin.
#pragma once

#include "arguments.cuh"

constexpr int LEAST_GROUP_PIXELS = 8;
constexpr float KEYS_PER_ADU = 4, LARGEST_KEY = 32766;

__device__ int groups_across(const Arguments &a) { return ceil_div(a.cols, a.group_cols); }

// One block stores the median of a group's keys, found a byte at a time.
__device__ void measure_common_mode(const Arguments &a, const Planes &state, int frame, int group) {
    __shared__ int histogram[256], chosen, rank;
    const int top = group / groups_across(a) * a.group_rows, left = group % groups_across(a) * a.group_cols;
    const int width = min(a.group_cols, a.cols - left), size = min(a.group_rows, a.rows - top) * width;
    const uint16_t *raw = (const uint16_t *)a.raw + (size_t)frame * a.rows * a.cols;
    auto value = [&](int i) {
        const int pixel = (top + i / width) * a.cols + left + i % width;
        return __fsub_rn(__fsub_rn(number_of(a, raw[pixel]), state.base[pixel]), state.offset[pixel]);
    };

    for (int shift = 8; shift >= 0; shift -= 8) {
        if (threadIdx.x < 256) histogram[threadIdx.x] = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < size; i += FIND_THREADS) {
            float v = value(i);
            int key = 32768 + __float2int_rn(fminf(fmaxf(__fmul_rn(v, KEYS_PER_ADU), -LARGEST_KEY), LARGEST_KEY));
            if (v == v && (shift == 8 || key >> 8 == chosen)) atomicAdd(&histogram[key >> shift & 255], 1);
        }
        __syncthreads();
        if (threadIdx.x < WARP) {
            // Each lane takes eight bins; the one whose bins hold the rank walks them.
            int own = 0;
            for (int k = 0; k < 8; k++) own += histogram[threadIdx.x * 8 + k];
            const int through = sum_through_lane(own);
            const int present = __shfl_sync(ALL_LANES, through, WARP - 1);
            const int high = shift == 8 ? 0 : chosen << 8;
            int wanted = (shift == 8 ? (present - 1) / 2 : rank) - (through - own);
            __syncwarp();
            if (shift == 8 && present < LEAST_GROUP_PIXELS) {
                if (threadIdx.x == 0) chosen = -1, rank = 0;
            } else if (wanted >= 0 && wanted < own) {
                int bin = threadIdx.x * 8;
                while (wanted >= histogram[bin]) wanted -= histogram[bin++];
                chosen = high | bin, rank = wanted;
            }
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) a.medians[group] = chosen < 0 ? 0 : __fmul_rn((float)(chosen - 32768), 1 / KEYS_PER_ADU);
}
