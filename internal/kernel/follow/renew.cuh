// The end of an epoch; renew.go is this file's twin.
#pragma once

#include "watch.cuh"

constexpr int LEAST_QUIET = 3, LOST_INSIDE = 4, LEAST_STEADY = 12, LEAST_STEADY_IN_BRIGHT = 14, LEAST_STEADY_BELOW = 6;
constexpr float SURPRISE = 16, MOVED_DOUBT = 0.25f, IDLE_DOUBT = 0.01f, SLOPE_KEPT = 47.0f / 48, START_SLOPE = 0.0004f;

// A warp takes a group.
extern "C" __global__ void __launch_bounds__(THREADS) follow_move(const Arguments a) {
    if (thread_index() == 0) a.totals->levels = a.totals->hot = 0;
    const size_t g = thread_index() / WARP;
    if (g >= a.group_count) return;
    long long frames = 0, applied = 0, quiet = 0, others = 0, residual = 0;
    for (int phase = threadIdx.x % WARP; phase < EPOCH; phase += WARP) {
        const Shift s = shifts_at(a, phase)[g];
        if (s.measured) frames++, applied += s.applied;
        if (s.measured > 0)
            quiet += s.quiet, residual += (long long)s.quiet * (s.applied - SHIFT_SCALE * s.rough);
        else
            others += s.quiet;
    }
    frames = warp_sum(frames), applied = warp_sum(applied), quiet = warp_sum(quiet), others = warp_sum(others), residual = warp_sum(residual);
    if (threadIdx.x % WARP > 0) return;
    Move move = {};
    if (frames > 0) {
        long long mean = applied / frames;
        if (a.deadband > 0) {
            if (llabs(mean) < a.deadband) a.totals->trend += mean / 4;
            mean += a.totals->trend;
        }
        move.gauge = (float)(int)mean / SHIFT_SCALE;
    }
    if (quiet > 2 * others) move.residual = (float)(int)(residual / quiet) / SHIFT_SCALE, move.usable = 1;
    a.moves[g] = move, a.fractions[g] = 0;
}

__device__ int outside_of(int counts) { return EPOCH - (counts >> 8); }

__device__ bool filter(Pixel &p, float mean, float variance, float agility) {
    const float square = mean * mean;
    const bool moved = square > SURPRISE * (p.p11 + variance) * p.variance;
    if (moved) p.p11 += square / p.variance;
    const float inverse = 1 / (p.p11 + variance), level_gain = p.p11 * inverse, slope_gain = p.p12 * inverse;
    p.slope = (p.slope + slope_gain * mean) * SLOPE_KEPT;
    p.level = p.level + level_gain * mean + p.slope;
    float p11 = level_gain * variance;
    const float p12 = slope_gain * variance, p22 = p.p22 - slope_gain * p.p12;
    if (moved) p11 += MOVED_DOUBT;
    p.p12 = p12 + p22, p.p11 = p11 + p12 + p.p12, p.p22 = p22 + agility;
    return moved;
}

__device__ bool steady_level(const Arguments &a, int at, int g, const Move &group, float &level) {
    const bool usable = group.usable;
    constexpr int NONE = 1 << 30;
    const int outside = outside_of(a.counts[at]), limit = a.limit[at];
    if (2 * outside < EPOCH) return false;
    int guided[PROBES], values[PROBES], lowest = NONE, count = 0, sum = 0;
#pragma unroll
    for (int k = 0; k < PROBES; k++) {
        const uint32_t key = a.probed[(size_t)k * a.rows * a.stride + at];
        const Shift &s = shifts_at(a, EPOCH - PROBES + k)[g];
        values[k] = (int)key - (s.measured ? whole_keys(s.applied) : (int)group.gauge);
        guided[k] = key > a.key_largest || key == a.key_full ? NONE : usable ? values[k] : (int)key - s.quartile;
        lowest = min(lowest, guided[k]);
    }
#pragma unroll
    for (int k = 0; k < PROBES; k++)
        if (guided[k] < NONE && 2 * (guided[k] - lowest) <= 3 * limit) count++, sum += values[k];
    if (count < LEAST_STEADY_BELOW) return false;
    const int move = 2 * (sum / count - KEY_OF_ZERO - a.reference[at]), needs = !usable ? LEAST_STEADY_IN_BRIGHT : move < -limit ? LEAST_STEADY_BELOW : LEAST_STEADY;
    const bool steady = count >= needs && (outside >= EPOCH - LOST_INSIDE || move < -limit || (move > limit && move < 5 * limit));
    if (steady) level = (float)sum / (float)count;
    return steady;
}

__device__ float outside_around(const Arguments &a, int x, int y) {
    int sum = 0, count = 0;
    const auto add = [&](bool exists, int at) {
        if (exists && a.limit[at] != MASKED_LIMIT) sum += outside_of(a.counts[at]), count++;
    };
    const int at = y * a.stride + x;
    add(x > 0, at - 1), add(x + 1 < a.cols, at + 1), add(y > 0, at - a.stride), add(y + 1 < a.rows, at + a.stride);
    return count ? (float)sum * (1 / (float)count) : 0;
}

// A thread takes a pixel.
extern "C" __global__ void __launch_bounds__(THREADS) follow_renew(const Arguments a) {
    const int pixel = thread_index(), x = pixel % a.cols, y = pixel / a.cols, at = y * a.stride + x;
    int reference = 0, fraction = 0, g = -1, restarted = 0, hot = 0, bright = 0;
    if (y < a.rows && a.limit[at] != MASKED_LIMIT) {
        Pixel p = load_pixel(a, at);
        g = a.down[y] + a.across[x];
        const int counts = a.counts[at], quiet = counts & 0xFF;
        const Move move = a.moves[g];
        bool moved = false;
        if (steady_level(a, at, g, move, p.level)) {
            p.slope = 0, p.p11 = MOVED_DOUBT, p.p12 = 0, p.p22 = START_SLOPE, moved = restarted = 1;
            if (move.usable && outside_of(counts) >= EPOCH - LOST_INSIDE) note_restart(p, outside_of(counts) == EPOCH);
        } else if (move.usable && quiet >= LEAST_QUIET) {
            const float mean = (float)a.sums[at] / (float)quiet - (p.level - (float)(a.reference[at] + KEY_OF_ZERO)) - move.residual;
            moved = filter(p, mean, 1 / (float)quiet, a.agility);
        } else if (p.p11 < MOVED_DOUBT) {
            p.p11 += IDLE_DOUBT;
        }
        bright = !moved && 4 * outside_of(counts) >= 3 * EPOCH;
        p.level += move.gauge;
        p.level = p.level < 0 ? 0 : p.level > FULL_KEY ? FULL_KEY : p.level;
        judge(p, a.watches[at], outside_of(counts), outside_around(a, x, y), a.noise, moved);

        const int whole = p.level + 0.5f;
        reference = whole - KEY_OF_ZERO, fraction = (p.level - (float)whole) * SHIFT_SCALE, hot = p.masked && !a.keep_hot;
        store_pixel(a, at, p), a.reference[at] = reference;
        a.mean[at] = hot ? nanf("") : a.base ? a.base[at] + (p.level - KEY_OF_ZERO) * a.unit : p.level;
    }
    // The lanes of the last lane's group, which is usually all of them, add their fractions together.
    const int last = __shfl_sync(ALL_LANES, g, WARP - 1), together = warp_sum(g == last ? fraction : 0);
    if (g >= 0 && (g != last || threadIdx.x % WARP == WARP - 1)) add_to(&a.fractions[g], g == last ? together : fraction);
    const long long levels = block_sum(SHIFT_SCALE * reference + fraction);
    restarted = __syncthreads_count(restarted), hot = __syncthreads_count(hot), bright = __syncthreads_count(bright);
    if (threadIdx.x > 0) return;
    add_to(&a.totals->levels, levels), add_to(&a.totals->restarts, restarted), add_to(&a.totals->hot, hot), add_to(&a.totals->bright, bright);
}
