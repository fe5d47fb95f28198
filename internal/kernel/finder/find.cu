// The photon rule on a GPU. rule.go fixes the order of the float32 operations,
// and kernels.go is the twin of these kernels. Every product and sum is written
// with a rounding intrinsic, which the compiler never fuses.
//
// A batch takes two launches. find walks the frames in order, leaves v and a bit
// for each hit, and sums up where each row's records belong. gather writes them
// there, so their order does not depend on timing and their number has no cap.
// With the self-correcting pedestal v is there already, and followed takes the place of find.

#include <cooperative_groups.h>

#include "detect.cuh"
#include "gather.cuh"

// One block replaces n counts by the sums of those before them, and returns the total.
__device__ uint32_t scan(uint32_t *counts, int n) {
    __shared__ uint32_t warp_totals[FIND_WARPS];
    uint32_t total = 0;
    for (int i = threadIdx.x; i - (int)threadIdx.x < n; i += FIND_THREADS) {
        const uint32_t own = i < n ? counts[i] : 0, through = sum_through_lane(own);
        if (threadIdx.x % WARP == WARP - 1) warp_totals[threadIdx.x / WARP] = through;
        __syncthreads();
        uint32_t start = total + through - own;
        for (int warp = 0; warp < FIND_WARPS; warp++) {
            if (warp < threadIdx.x / WARP) start += warp_totals[warp];
            total += warp_totals[warp];
        }
        if (i < n) counts[i] = start;
        __syncthreads();
    }
    return total;
}

__device__ void clear(uint32_t *words, size_t n) {
    for (size_t i = blockIdx.x * FIND_THREADS + threadIdx.x; i < n; i += gridDim.x * FIND_THREADS) words[i] = 0;
}

// Blocks stride over the tiles, so any grid that is resident covers any frame.
template <int S>
__device__ void walk_legs(const Arguments &a, const cooperative_groups::grid_group &grid) {
    const int inner = SIDE - 2 * a.halo, across = ceil_div(a.cols, inner), tiles = across * ceil_div(a.rows, inner);

    // legs in gpu_steps.go cuts the batch in the same way.
    for (int first = 0, turn = 0; first < a.frames; turn ^= 1) {
        const int rest_of_period = a.period - (a.phase + first) % a.period, frames = min(min(a.leg_frames, a.frames - first), rest_of_period);
        const Leg leg = {first, frames, frames == rest_of_period, turn ? a.spare : a.now, turn ? a.now : a.spare};
        if (a.group_rows) {
            for (int g = blockIdx.x; g < groups_across(a) * ceil_div(a.rows, a.group_rows); g += gridDim.x) measure_common_mode(a, leg.from, first, g);
            grid.sync();
        }
        for (int t = blockIdx.x; t < tiles; t += gridDim.x) walk<S>(a, leg, t / across * inner, t % across * inner);
        grid.sync();
        first += frames;
    }
}

template <int S, bool FOLLOWED>
__device__ void find(const Arguments &a) {
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    clear(a.hit_bits, (size_t)a.frames * a.rows * ceil_div(a.cols, WARP));
    clear(a.row_starts, (size_t)a.frames * a.rows);
    grid.sync();
    if constexpr (FOLLOWED) {
        detect<S>(a);
        grid.sync();
    } else {
        walk_legs<S>(a, grid);
    }

    for (int frame = blockIdx.x; frame < a.frames; frame += gridDim.x) {
        const uint32_t clusters = scan(a.row_starts + (size_t)frame * a.rows, a.rows);
        if (threadIdx.x == 0) a.frame_starts[frame] = a.counts[frame].clusters = clusters;
    }
    grid.sync();
    if (blockIdx.x > 0) return;
    constexpr int WORDS = sizeof(Counts) / sizeof(uint32_t);
    for (int i = threadIdx.x; i < a.frames * WORDS; i += FIND_THREADS) ((uint32_t *)a.host_counts)[i] = atomicExch((uint32_t *)a.counts + i, 0);
    scan(a.frame_starts, a.frames);
}

#define KERNELS(S)                                                                                               \
    extern "C" __global__ void __launch_bounds__(FIND_THREADS, 1) find##S(Arguments a) { find<S, false>(a); }    \
    extern "C" __global__ void __launch_bounds__(FIND_THREADS, 2) followed##S(Arguments a) { find<S, true>(a); } \
    extern "C" __global__ void __launch_bounds__(GATHER_THREADS) gather##S(Arguments a) { gather<S>(a); }

KERNELS(3)
KERNELS(5)
KERNELS(7)
KERNELS(9)
