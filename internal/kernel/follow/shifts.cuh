// The shifts of a chunk's frames; rough.go and shifts.go are this file's twins.
#pragma once

#include "follow.cuh"

constexpr int MOST_SAMPLES = 256, LARGEST_SAMPLE = 32766, NO_SAMPLE = 32767;

// A warp takes a group in a frame.
extern "C" __global__ void __launch_bounds__(THREADS) follow_rough(const Arguments a) {
    const size_t item = thread_index() / WARP;
    if (item >= (size_t)a.frames * a.group_count) return;
    const uint16_t *keys = keys_of(a, item / a.group_count);
    const Group group = a.groups[item % a.group_count];
    int values[MOST_SAMPLES / WARP];
#pragma unroll
    for (int k = 0; k < MOST_SAMPLES / WARP; k++) {
        values[k] = NO_SAMPLE;
        if (const int i = group.first + k * WARP + threadIdx.x % WARP; i < group.end) {
            const Sample s = a.samples[i];
            if (const uint32_t key = keys[s.pixel]; key <= a.key_largest) values[k] = min(distance(key, a.reference[s.at], 0), LARGEST_SAMPLE);
        }
    }
    const auto below = [&](int limit) {
        int count = 0;
#pragma unroll
        for (int value : values) count += value < clamp16(limit);
        return warp_sum(count);
    };

    const int present = below(NO_SAMPLE);
    const auto select = [&](int rank) {
        int lo = -32768, hi = LARGEST_SAMPLE;
        while (lo < hi) {
            const int middle = (lo + hi + 1) >> 1;
            below(middle) <= rank ? lo = middle : hi = middle - 1;
        }
        return lo;
    };
    int quartile = 0, rough = 0, strong = 0;
    if (present > 0) {
        quartile = select((present - 1) / 4), rough = quartile + a.lift;
        const int near = below(rough + a.width + 1) - below(rough - a.width), under = below(rough - 2 * a.width);
        bool is_peak = 4 * near >= present && 8 * under <= present;
        if (a.dense && 8 * near < 5 * present) {
            const int low = select((present - 1) / DENSE_QUANTILE) + a.lift;
            if (16 * below(low + STRONG_WIDTHS * a.width) <= 13 * present) {
                strong = STRONG_LIGHT;
                if (!is_peak) rough = low, is_peak = 16 * (below(low + a.width + 1) - below(low - a.width)) >= present;
            }
        }
        if (!is_peak) rough = 0;
    }
    if (threadIdx.x % WARP == 0) shifts_at(a, a.phase)[item] = {0, 0, (int16_t)quartile, (int16_t)clamp16(rough), 0, (int16_t)(present | strong), 0};
}

constexpr int STRIP_ROWS = 4, STRIP_COLS = WARP - 2, LINES = STRIP_ROWS + 2;

// A warp takes a strip through the chunk, with a ring of its neighbours' pixels around it.
extern "C" __global__ void __launch_bounds__(THREADS) follow_tally(const Arguments a) {
    const int strip = thread_index() / WARP, lane = threadIdx.x % WARP, strips_across = ceil_div(a.cols, STRIP_COLS);
    const int top = strip / strips_across * STRIP_ROWS - 1, x = strip % strips_across * STRIP_COLS + lane - 1;
    if (top + 1 >= a.rows) return;
    const int column = min(max(x, 0), a.cols - 1), across = a.across[column];
    const bool owns = lane > 0 && lane <= STRIP_COLS && x < a.cols;
    int index[LINES], reference[LINES], limit[LINES], down[LINES], sums[LINES] = {}, counts[LINES] = {};
#pragma unroll
    for (int r = 0; r < LINES; r++) {
        const int y = min(max(top + r, 0), a.rows - 1), at = y * a.stride + column;
        index[r] = y * a.cols + column, reference[r] = a.reference[at], down[r] = a.down[y];
        limit[r] = y == top + r && x == column ? a.limit[at] : MASKED_LIMIT;
    }
    // The lanes of one group lie side by side, and the first of them adds their sum.
    const unsigned peers = __match_any_sync(ALL_LANES, across);
    const int peers_after = 31 - __clz(peers) - lane;
    const bool leads = lane == __ffs(peers) - 1;

    int next_key[LINES], next_rough[LINES], saturated = 0;
    const auto load = [&](int frame) {
#pragma unroll
        for (int r = 0; r < LINES; r++) next_key[r] = keys_of(a, frame)[index[r]], next_rough[r] = shifts_at(a, a.phase + frame)[down[r] + across].rough;
    };
    // Strips start at different frames, so that they do not all add to one group's sums at once.
    int frame = strip % a.frames;
    load(frame);
    for (int turn = 0; turn < a.frames; turn++) {
        const int phase = a.phase + frame, probe = phase - (EPOCH - PROBES);
        int key[LINES], d[LINES];
        unsigned loud = 0;
#pragma unroll
        for (int r = 0; r < LINES; r++) {
            key[r] = next_key[r], d[r] = distance(key[r], reference[r], next_rough[r]);
            loud |= (abs(d[r]) > limit[r]) << r;
        }
        frame = frame + 1 == a.frames ? 0 : frame + 1;
        load(frame);
        const unsigned busy = loud | loud << 1 | loud >> 1 | __shfl_up_sync(ALL_LANES, loud, 1) | __shfl_down_sync(ALL_LANES, loud, 1);

        int packed = 0;  // 256 times the sum, plus the count
#pragma unroll
        for (int r = 1; r <= STRIP_ROWS; r++) {
            if (owns && top + r < a.rows) {
                const int at = (top + r) * a.stride + x;
                const bool quiet = !(busy >> r & 1) && limit[r] != MASKED_LIMIT;
                sums[r] += quiet ? d[r] : 0, counts[r] += quiet + (loud >> r & 1 || limit[r] == MASKED_LIMIT ? 0 : 256), packed += quiet ? 256 * d[r] + 1 : 0;
                if (probe >= 0) a.probed[(size_t)probe * a.rows * a.stride + at] = key[r];
                if (saturates(key[r], a.key_full, a.key_full_staged) && !isnan(a.mean[at])) saturated++;
            }
            if (r < STRIP_ROWS && down[r + 1] == down[r]) continue;
#pragma unroll
            for (int step = 1; step < WARP; step *= 2) {
                const int other = __shfl_down_sync(ALL_LANES, packed, step);
                if (step <= peers_after) packed += other;
            }
            if (leads && packed) {
                Shift &s = shifts_at(a, phase)[down[r] + across];
                add_to(&s.sum, packed >> 8), atomicAdd(&s.quiet, packed & 255);
            }
            packed = 0;
        }
    }
#pragma unroll
    for (int r = 1; r <= STRIP_ROWS; r++) {
        if (!owns || top + r >= a.rows) continue;
        const int at = (top + r) * a.stride + x;
        a.sums[at] = sums[r] + (a.phase ? a.sums[at] : 0), a.counts[at] = counts[r] + (a.phase ? a.counts[at] : 0);
    }
    add_to(&a.totals->saturated, saturated);
}

__device__ long long scaled_sum(const Arguments &a, const Shift &s, int g) {
    return SHIFT_SCALE * s.sum + s.quiet * (SHIFT_SCALE * (long long)s.rough - a.fractions[g] / a.groups[g].size);
}

__device__ long long evidence(const Shift &s) { return (long long)s.quiet * (s.sampled & STRONG_LIGHT ? DENSE_RATIO : 1); }

__device__ bool is_own(const Shift &s, int needs) { return evidence(s) >= needs && s.quiet >= min(needs, 4); }

// A block takes a frame.
extern "C" __global__ void __launch_bounds__(THREADS) follow_resolve(const Arguments a) {
    Shift *shifts = shifts_at(a, a.phase + blockIdx.x);
    long long all = 0, quiet = 0, sum = 0, sampled = 0, spread = 0;
    for (int g = threadIdx.x; g < a.group_count; g += THREADS) {
        const Shift s = shifts[g];
        all += evidence(s), sampled += s.sampled & ~STRONG_LIGHT;
        if (is_own(s, a.groups[g].needs)) quiet += s.quiet, sum += scaled_sum(a, s, g);
    }
    all = block_sum(all), quiet = block_sum(quiet), sum = block_sum(sum), sampled = block_sum(sampled);

    Frame frame = {a.totals->levels, 0, 0, FOLLOWED, a.totals->hot};
    if (quiet == 0 || BRIGHT_RATIO * all < a.unmasked) {
        frame.status = 2 * sampled <= a.sample_count ? EMPTY : BRIGHT;
    } else {
        frame.shift = sum / quiet;
        for (int g = threadIdx.x; g < a.group_count; g += THREADS) {
            Shift &s = shifts[g];
            const bool own = is_own(s, a.groups[g].needs);
            const int applied = own ? (int)(scaled_sum(a, s, g) / s.quiet) : frame.shift;
            const long long apart = (applied - frame.shift) / 16;
            s.applied = applied, s.measured = own ? 1 : -1, spread += apart * apart;
        }
    }
    frame.spread = block_sum(spread);
    if (threadIdx.x == 0) a.log[blockIdx.x] = frame;
}
