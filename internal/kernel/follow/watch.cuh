// The watch on pixels that may be hot; watch.go is this file's twin.
#pragma once

#include "follow.cuh"

constexpr int WATCH_EPOCHS = 8, MASK_EPOCHS = 64, LEAST_FIRINGS = 28, MANY_FIRINGS = 200, JUMP_WEIGHT = 32, MOST_JUMPS = 64;
constexpr float LEAST_EXCESS = 0.6f, MASK_MARGIN = 1.5f, UNMASK_MARGIN = 5;

__device__ int mirrored(int at, int step, int length) { return at + step < 0 || at + step >= length ? at - step : at + step; }

__device__ void watch_frame(const Arguments &a, int frame, int x, int y, Watch &w) {
    const uint16_t *keys = keys_of(a, frame);
    const Shift *shifts = shifts_at(a, a.phase + frame);
    if (shifts[a.down[y] + a.across[x]].measured == 0 || keys[y * a.cols + x] > a.key_largest) return;
    const auto look = [&](int column, int row, int &d) {
        const int at = row * a.stride + column;
        d = 0;
        if (column < 0 || column >= a.cols || row < 0 || row >= a.rows || a.limit[at] == MASKED_LIMIT) return false;
        d = distance(keys[row * a.cols + column], a.reference[at], whole_keys(shifts[a.down[row] + a.across[column]].applied));
        return abs(d) > a.limit[at];
    };
    int d, spill = 0;
    unsigned sides = 0;  // to the left, right, above and below
#pragma unroll
    for (int k = 0; k < 4; k++) {
        const int step = k % 2 * 2 - 1;
        sides |= look(k < 2 ? x + step : x, k < 2 ? y : y + step, d) << k;
        spill += d;
    }
#pragma unroll
    for (int k = 0; k < 4; k++) {
        const int column = mirrored(x, k % 2 * 2 - 1, a.cols), row = mirrored(y, k / 2 * 2 - 1, a.rows);
        if (look(column, row, d)) w.corners++, w.joined_corners += (sides >> (column - x + 1) / 2 | sides >> (2 + (row - y + 1) / 2)) & 1;
    }
    const bool fired = look(x, y, d), joined = sides;
    w.sides += __popc(sides);
    w.together += fired && joined, w.alone += fired && !joined, w.beside += !fired && joined, w.calm += !fired && !joined;
    w.spill += fired && !joined ? spill : 0, w.rest += !fired && !joined ? spill : 0;
}

// A thread looks at a pixel. Its warp then shares out the frames of each one that is watched.
extern "C" __global__ void __launch_bounds__(THREADS) follow_watch(const Arguments a) {
    const int own = thread_index(), lane = threadIdx.x % WARP;
    const bool watched = own < a.rows * a.cols && load_pixel(a, own / a.cols * a.stride + own % a.cols).watched;
    for (unsigned lanes = __ballot_sync(ALL_LANES, watched); lanes; lanes &= lanes - 1) {
        const int pixel = own - lane + __ffs(lanes) - 1, x = pixel % a.cols, y = pixel / a.cols;
        Watch w = {};
        for (int frame = lane; frame < a.frames; frame += WARP) watch_frame(a, frame, x, y, w);
        w = {warp_sum(w.alone), warp_sum(w.together), warp_sum(w.calm), warp_sum(w.beside), warp_sum(w.sides),
             warp_sum(w.corners), warp_sum(w.joined_corners), warp_sum(w.spill), warp_sum(w.rest)};
        if (lane > 0) continue;
        Watch &all = a.watches[y * a.stride + x];
        all.alone += w.alone, all.together += w.together, all.calm += w.calm, all.beside += w.beside, all.sides += w.sides;
        all.corners += w.corners, all.joined_corners += w.joined_corners, all.spill += w.spill, all.rest += w.rest;
    }
}

__device__ bool shares(const Watch &w, float noise, float errors) {
    const float alone = w.alone;
    float spill = w.spill, variance = alone;
    if (w.calm >= LEAST_FIRINGS) {
        const float ratio = alone / (float)w.calm;
        spill -= ratio * (float)w.rest, variance += ratio * alone;
    }
    if (spill > noise * (0.4f * alone + 2 * errors * sqrtf(variance))) return true;
    if (w.calm < LEAST_FIRINGS) return w.together > 2 * w.alone;
    const float explained = alone * (float)w.beside / (float)w.calm + 0.25f * (float)w.corners;
    return (float)w.together > explained + 0.1f * alone + errors * sqrtf(explained + 4);
}

__device__ bool is_telling(const Watch &w) {
    const int fired = w.alone + w.together;
    if (4 * fired >= 3 * w.sides || (20 * fired >= 11 * w.sides && w.alone >= 3 * LEAST_FIRINGS)) return true;
    const float both_inside = sqrtf((float)w.calm / (float)max(1, w.calm + w.beside));
    return 20 * w.sides < 23 * w.corners && w.corners >= LEAST_FIRINGS && (float)(w.corners - w.joined_corners) < 0.45f * both_inside * (float)w.corners;
}

__device__ void note_restart(Pixel &p, bool throughout) {
    p.jumps = min((int)p.jumps, 255 - JUMP_WEIGHT) + JUMP_WEIGHT;
    if (p.jumps > MOST_JUMPS)
        p.masked = MASK_EPOCHS, p.hot = 1;
    else if (throughout && p.masked > MASK_EPOCHS - WATCH_EPOCHS && p.jumps == JUMP_WEIGHT && p.watched)
        p.masked = p.hot = 0;
}

__device__ void judge(Pixel &p, Watch &w, float own, float around, float noise, bool moved) {
    const float now = own - around;
    p.excess += 0.125f * (now - p.excess);
    p.jumps -= p.jumps > 0, p.masked -= p.masked > 0;
    if (p.watched) {
        p.watched--;
        if (moved || !p.watched) {
            w = {};
        } else if (w.alone >= MANY_FIRINGS || (w.alone >= LEAST_FIRINGS && w.calm >= LEAST_FIRINGS)) {
            if (!shares(w, noise, MASK_MARGIN)) {
                if (p.excess > LEAST_EXCESS && is_telling(w)) p.masked = MASK_EPOCHS, p.hot = 1;
            } else if (shares(w, noise, UNMASK_MARGIN) && !p.jumps) {
                p.masked = 0;
            }
        }
        if (w.alone + w.together + w.calm + w.beside > 64 * EPOCH)
            w = {w.alone / 2, w.together / 2, w.calm / 2, w.beside / 2, w.sides / 2, w.corners / 2, w.joined_corners / 2, w.spill / 2, w.rest / 2};
    }
    const float sudden = now - 4, lasting = p.excess - LEAST_EXCESS;
    if ((sudden > 0 && sudden * sudden > 6 * around) || (lasting > 0 && lasting * lasting > 0.6f * around)) p.watched = WATCH_EPOCHS;
}
