// The twin of harvest.go and ranks.go.
#pragma once

#include "../photonfit/kernels.cuh"
#include "frame.cuh"

__device__ uint32_t marginal(const uint16_t *along, float within, uint32_t chance) {
    const int step = (uint8_t)(int)(within * (1 << STEP_BITS));
    const uint32_t low = along[step], high = along[step + 1];
    return min(low + ((high - low) * chance >> 12), (1u << POSITION_BITS) - 1);
}

__device__ void place(const Arguments &a, Record &record, const Photon &p, float x, float y, float energy) {
    if (record.kind < FIRST_SHARED) {
        record.kind = OFF_LINE;
#pragma unroll
        for (int i = MOST_LINES - 1; i >= 0; i--) {
            const float off = energy - a.model.lines[i].energy;
            if (off * off * a.model.lines[i].pull < 16) record.kind = i;
        }
    }
    constexpr int DROPPED = 24 - ENERGY_BITS, WITHIN = POSITION_BITS - BAND_BITS;
    record.energy = __uint_as_float(__float_as_uint(energy * a.noise) + (1 << DROPPED - 1) >> DROPPED << DROPPED);
    uint32_t chance = (__float_as_uint(x) ^ __float_as_uint(y) * 0x9E3779B1 ^ __float_as_uint(energy) * 0x85EBCA6B) + a.seed;
    chance = (chance ^ chance >> 15) * 0xC2B2AE35;
    chance = (chance ^ chance >> 13) * 0x27D4EB2F;
    chance ^= chance >> 24;
    const Ranks &ranks = a.ranks[record.kind];
    const uint32_t u = marginal(ranks.along[0], x, chance >> 20), v = marginal(ranks.along[1], y, chance >> 8 & 0xFFF);
    const uint32_t low = ranks.across[u >> WITHIN][v >> WITHIN], high = ranks.across[u >> WITHIN][(v >> WITHIN) + 1];
    record.x = (p.column << POSITION_BITS) + u;
    record.y = (p.row << POSITION_BITS) + min(low + ((high - low) * (v % (1 << WITHIN)) + chance % (1 << WITHIN) >> WITHIN), (1u << POSITION_BITS) - 1);
}

__device__ Record record_of(const Frame &f, int i, const Photon &p) {
    constexpr uint64_t OWN = 1ull << 9 * REACH, ADJACENT = 0x070707ull << 9;
    const Arguments &a = f.a;
    const bool is_heap = p.place.energy > a.heap;
    uint64_t beside = f.occupied_around<REACH>(p.column, p.row);
    if (p.place.next == NONE && f.first(p.column, p.row) == i) beside &= ~OWN;
    Record record = {};
    record.copies = is_heap ? (int)fminf(p.place.energy / a.typical + 0.5f, 255) : 1;
    record.close = __popcll(beside & ADJACENT), record.far = __popcll(beside & ~ADJACENT);
    bool shared = is_heap || record.close > 0;
    float others[9] = {};
    f.each(shared ? 0 : beside, p.column - REACH, p.row - REACH, [&](int, const Place &q, int column, int row) {
        shared |= distance(p, q, column, row) < REACH;
        add_charge<3>(others, p.column - 1, p.row - 1, q, column, row, q.energy * a.noise, a.model);
    });

    float x = p.place.x, y = p.place.y, energy = p.measured, single[SINGLE_WORDS] = {};
    if (bool saturated; shared) {
        record.kind = FIRST_SHARED + (is_heap || beside & OWN ? 3 : min((int)record.close, 2));
        energy = p.place.energy / record.copies;
    } else if (!beside && p.tasks == 0 && !p.doubtful) {
    } else if (f.read_single(single, p.column, p.row, saturated)) {
        energy = p.place.energy;
    } else {
#pragma unroll
        for (int k = 0; k < 9; k++) single[k / 3 * SINGLE_ROW + k % 3] -= others[k];
        fitSingle(single, words_of(a.model));
        x = single[SINGLE_PHOTON] - 1, y = single[SINGLE_PHOTON + 1] - 1, energy = single[SINGLE_SUM];
    }
    place(a, record, p, x, y, energy);
    return record;
}

// The twin of Canvas.Add, for one record.
__device__ void paint(const Arguments &a, const Record &r, uint32_t (&tallies)[TOTALS + 1]) {
    const bool shared = r.kind >= FIRST_SHARED;
    const auto bin = [&](int position) { return (((long long)position << 16 - POSITION_BITS) + (1 << 15 - POSITION_BITS)) * a.zoom >> 16; };
    const long long width = (long long)a.cols * a.zoom, at = bin(r.y) * width + bin(r.x);
    bool chosen = false;
    for (int w = 0; w < a.window_count && !(a.lone && shared); w++) {
        const float2 window = __ldg(&a.windows[w]);
        if (!(r.energy >= window.x && r.energy < window.y)) continue;
        chosen = true;
        if (a.zoom > 0 && atomicAdd(&a.canvas[at + w * width * a.rows * a.zoom], r.copies) + r.copies < r.copies) tallies[OVERFLOWS]++;
    }
    tallies[RECORDS]++, tallies[PHOTONS] += r.copies, tallies[OVERLAPPED] += shared * r.copies, tallies[HEAPED] += (r.copies > 1) * r.copies;
    tallies[NOT_LONE] += (a.lone && shared) * r.copies, tallies[OUTSIDE_ENERGY] += (!chosen && !(a.lone && shared)) * r.copies;
    tallies[CLOSE] += r.close, tallies[FAR] += r.far, tallies[OFF_LINES] += r.kind == OFF_LINE;
}
