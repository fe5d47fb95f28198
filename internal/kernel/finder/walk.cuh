// One block takes a tile through a leg of several frames, with the pedestal in
// registers. A frame's decisions reach one radius further than the last one's,
// so the block also computes a halo of a radius for each frame, which goes
// wrong from the outside in. Blocks thus meet once a leg, not once a frame.
#pragma once

#include "arguments.cuh"
#include "common_mode.cuh"

// A thread has a patch of 4 rows and 2 columns, and a warp has 4 whole rows.
constexpr int SIDE = 64;  // of a tile with its halo
constexpr int PATCH_ROWS = SIDE / FIND_WARPS, PATCH = 2 * PATCH_ROWS;
constexpr int LONGEST_LEG = 12;

struct Leg {
    int first, frames;
    bool ends_period;
    Planes from, to;
};

// Combines S values in threes from the left, then the rest one by one.
template <int S, typename Combine>
__device__ float in_threes(const float *x, Combine combine) {
    float all = combine(combine(x[0], x[1]), x[2]);
#pragma unroll
    for (int k = 3; k + 3 <= S; k += 3) all = combine(all, combine(combine(x[k], x[k + 1]), x[k + 2]));
#pragma unroll
    for (int k = S / 3 * 3; k < S; k++) all = combine(all, x[k]);
    return all;
}

// Combines the windows of one row of a patch: down its columns, then across the lanes.
template <int S, typename Combine>
__device__ float2 windows(const float *left, const float *right, Combine combine) {
    const float down[2] = {in_threes<S>(left, combine), in_threes<S>(right, combine)};
    float across[S + 1];
#pragma unroll
    for (int k = 0; k <= S; k++) {
        const int column = k - S / 2, lanes = column >> 1;
        const float own = down[column & 1];
        across[k] = lanes < 0 ? __shfl_up_sync(ALL_LANES, own, -lanes) : lanes > 0 ? __shfl_down_sync(ALL_LANES, own, lanes) : own;
    }
    return {in_threes<S>(across, combine), in_threes<S>(across + 1, combine)};
}

// Hits has a bit for each pixel of a patch.
__device__ void note_hits(const Arguments &a, int frame, int top, int left, unsigned hits) {
    for (; hits; hits &= hits - 1) {
        const int p = __ffs(hits) - 1, y = top + p / 2, x = left + p % 2;
        const size_t line = (size_t)frame * a.rows + y;
        atomicOr(&a.hit_bits[line * ceil_div(a.cols, WARP) + x / WARP], 1u << x % WARP);
        atomicAdd(&a.row_starts[line], 1);
        atomicAdd(&a.hit_map[y * a.cols + x], 1);
    }
}

// A thread's pixels. Pixel p is in row p / 2 and column p % 2, and has bit p of a mask.
struct Patch {
    int top, left;
    unsigned owned;         // in the frame and not in the halo
    unsigned index[PATCH];  // in a frame; of the nearest pixel, for one outside it
    float base[PATCH], offset[PATCH], variance[PATCH], gate[PATCH], v[PATCH];
    uint32_t raw[PATCH];

    __device__ Patch(const Arguments &a, const Planes &state, int tile_top, int tile_left) {
        const int row = threadIdx.x / WARP * PATCH_ROWS - a.halo, column = threadIdx.x % WARP * 2 - a.halo;
        const unsigned inner = SIDE - 2 * a.halo;
        top = tile_top + row, left = tile_left + column, owned = 0;
#pragma unroll
        for (int p = 0; p < PATCH; p++) {
            const int y = top + p / 2, x = left + p % 2;
            const bool inside = (unsigned)y < a.rows && (unsigned)x < a.cols;
            owned |= (inside && (unsigned)(row + p / 2) < inner && (unsigned)column < inner) << p;
            const int at = index[p] = min(max(y, 0), a.rows - 1) * a.cols + min(max(x, 0), a.cols - 1);
            base[p] = inside ? state.base[at] : nanf("");
            offset[p] = state.offset[at], variance[p] = state.variance[at], gate[p] = a.gate ? a.gate[at] : 0;
        }
    }

    template <typename T>
    __device__ void load(const Arguments &a, int frame) {
        const T *pixels = (const T *)a.raw + (size_t)frame * (unsigned)(a.rows * a.cols);
#pragma unroll
        for (int p = 0; p < PATCH; p++) raw[p] = __ldg(pixels + index[p]);
    }

    __device__ void load(const Arguments &a, int frame) { a.float_frames ? load<uint32_t>(a, frame) : load<uint16_t>(a, frame); }

    // Turns raw into v, and counts the unusable pixels.
    __device__ void subtract(const Arguments &a, int frame) {
        uint32_t highest = 0;
#pragma unroll
        for (int p = 0; p < PATCH; p++) v[p] = (float)raw[p], highest = max(highest, raw[p]);
        if (a.float_frames || highest > a.largest) {
            int unusable = 0, missing = 0;
#pragma unroll
            for (int p = 0; p < PATCH; p++) {
                v[p] = number_of(a, raw[p]);
                if (v[p] != v[p] && owned >> p & 1) unusable++, missing += a.float_frames || raw[p] == 0xFFFF;
            }
            if (unusable) atomicAdd(&a.counts[frame].unusable, unusable);
            if (missing) atomicAdd(&a.counts[frame].missing, missing);
        }
#pragma unroll
        for (int p = 0; p < PATCH; p++) v[p] = __fsub_rn(__fsub_rn(v[p], base[p]), offset[p]);
    }

    __device__ void remove_common_mode(const Arguments &a) {
#pragma unroll
        for (int p = 0; p < PATCH; p++)
            if (v[p] == v[p]) v[p] = __fsub_rn(v[p], a.medians[(top + p / 2) / a.group_rows * groups_across(a) + (left + p % 2) / a.group_cols]);
    }

    // Decides the frame in v. It returns the mask of updates, and above it that of hits.
    template <int S>
    __device__ unsigned decide(const Arguments &a, int frame, float2 (&shared)[SIDE][WARP]) {
        constexpr int R = S / 2;
        const int lane = threadIdx.x % WARP, first_row = threadIdx.x / WARP * PATCH_ROWS, pitch = value_pitch(a);
        float *stored = a.values + (size_t)frame * (unsigned)(a.rows * pitch);
        float columns[2][PATCH_ROWS + 2 * R];
#pragma unroll
        for (int p = 0; p < PATCH; p++) columns[p % 2][R + p / 2] = v[p] = v[p] == v[p] ? v[p] : __uint_as_float(ABSENT_BITS);
#pragma unroll
        for (int r = 0; r < PATCH_ROWS; r++) {
            const float2 pair = {v[2 * r], v[2 * r + 1]};
            if (r < R || r >= PATCH_ROWS - R) shared[first_row + r][lane] = pair;
            if (owned >> 2 * r & 1) *(float2 *)&stored[(unsigned)((top + r) * pitch + left)] = pair;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < R; k++) {
            const float2 above = shared[max(first_row - R + k, 0)][lane], below = shared[min(first_row + PATCH_ROWS + k, SIDE - 1)][lane];
            columns[0][k] = above.x, columns[1][k] = above.y;
            columns[0][R + PATCH_ROWS + k] = below.x, columns[1][R + PATCH_ROWS + k] = below.y;
        }

        unsigned marks = 0;
#pragma unroll
        for (int r = 0; r < PATCH_ROWS; r++) {
            const float2 sums = windows<S>(columns[0] + r, columns[1] + r, [](float x, float y) { return __fadd_rn(x, y); });
            const float2 peaks = windows<S>(columns[0] + r, columns[1] + r, [](float x, float y) { return fmaxf(x, y); });
#pragma unroll
            for (int p = 2 * r; p < 2 * r + 2; p++) {
                const float sum = p % 2 ? sums.y : sums.x, peak = p % 2 ? peaks.y : peaks.x;
                const float level = fmaxf(fmaxf(__fmul_rn(sum, a.inverse_size), peak), -v[p]);
                const bool busy = __fmul_rn(level, level) > __fmul_rn(a.sigma2, a.gate ? gate[p] : variance[p]);
                // Selections, not branches, let the compiler interleave the pixels.
                const bool hit = busy & (v[p] == peak) & (v[p] > 0), update = !busy & !is_absent(v[p]);
                const float step = __fmul_rn(a.weight, v[p]), moved = __fadd_rn(offset[p], step);
                const float spread = fmaxf(__fmul_rn(a.keep, __fadd_rn(variance[p], __fmul_rn(step, v[p]))), a.least_variance);
                offset[p] = update ? moved : offset[p], variance[p] = update ? spread : variance[p];
                marks |= (hit ? 1 << (PATCH + p) : 0) | (update ? 1 << p : 0);
            }
        }
        return marks & (owned | owned << PATCH);
    }

    // Stores the pedestal. updated is the mask of pixels that the leg has updated.
    __device__ void store(const Arguments &a, const Leg &leg, unsigned updated) {
        int stale = 0;
#pragma unroll
        for (int p = 0; p < PATCH; p++) {
            if (!(owned >> p & 1)) continue;
            const int at = index[p];
            if (leg.ends_period) {
                if (!(updated >> p & 1) && !a.seen[at] && !is_absent(v[p])) {
                    const float whole = truncf(v[p]);
                    if (a.recover) base[p] = __fadd_rn(base[p], whole), offset[p] = __fadd_rn(offset[p], __fsub_rn(v[p], whole));
                    stale++;
                }
                a.seen[at] = 0;
            } else if (updated >> p & 1) {
                a.seen[at] = 1;
            }
            leg.to.base[at] = base[p], leg.to.offset[at] = offset[p], leg.to.variance[at] = variance[p];
        }
        if (stale) atomicAdd(&a.counts[leg.first + leg.frames - 1].stale, stale);
    }
};

template <int S>
__device__ void walk(const Arguments &a, const Leg &leg, int top, int left) {
    __shared__ float2 shared[2][SIDE][WARP];  // by the frame's parity, which saves a barrier
    __shared__ uint16_t marks[LONGEST_LEG][FIND_THREADS];

    Patch patch(a, leg.from, top, left);
    patch.load(a, leg.first);
    patch.subtract(a, leg.first);
    if (a.group_rows) patch.remove_common_mode(a);  // its legs have one frame
    for (int k = 0;; k++) {
        const int frame = leg.first + k;
        const bool last = k + 1 == leg.frames;
        if (!last) patch.load(a, frame + 1);
        marks[k][threadIdx.x] = patch.decide<S>(a, frame, shared[k % 2]);
        if (last) break;
        patch.subtract(a, frame + 1);
    }
    __syncthreads();

    // Hits are rare, so a thread finds its next one alone, and the warp then notes them together.
    constexpr unsigned UPDATES = (1 << PATCH) - 1;
    unsigned updated = 0, frames_with_hits = 0;
    for (int k = 0; k < leg.frames; k++) {
        updated |= marks[k][threadIdx.x];
        frames_with_hits |= (marks[k][threadIdx.x] > UPDATES) << k;
    }
    for (; frames_with_hits; frames_with_hits &= frames_with_hits - 1) {
        const int k = __ffs(frames_with_hits) - 1;
        note_hits(a, leg.first + k, patch.top, patch.left, marks[k][threadIdx.x] >> PATCH);
    }
    patch.store(a, leg, updated);

    static_assert(LONGEST_LEG <= FIND_WARPS, "a warp counts the updates of one frame");
    if (const int k = threadIdx.x / WARP; k < leg.frames) {
        uint32_t own = 0;
        for (int i = threadIdx.x % WARP; i < FIND_THREADS; i += WARP) own += __popc(marks[k][i] & UPDATES);
        const uint32_t total = sum_through_lane(own);
        if (threadIdx.x % WARP == WARP - 1) atomicAdd(&a.counts[leg.first + k].updated, total);
    }
}
