// The twin of frame.go and cells.go. A pixel's photons are a list of their own here, since tasks own pixels and not cells.
#pragma once

#include "resolve.cuh"

struct Frame {
    const Arguments &a;
    const int index;

    __device__ uint32_t &tally(int which) const { return a.tallies[index * TALLIES + which]; }
    __device__ unsigned long long &work() const { return *(unsigned long long *)&tally(WORK); }
    __device__ size_t line(int row) const { return (size_t)index * (a.rows + 2 * MARGIN) + row + MARGIN; }
    __device__ int32_t &first(int column, int row) const { return a.first[line(row) * (a.cols + 2 * MARGIN) + column + MARGIN]; }
    __device__ uint32_t *word(int column, int row) const { return a.occupied + line(row) * a.words + (column + MARGIN) / WARP; }

    __device__ float read(int x, int y) const {
        if ((unsigned)x >= a.cols || (unsigned)y >= a.rows) return __uint_as_float(ABSENT_BITS);
        const float value = __ldg(&a.values[((size_t)index * a.rows + y) * a.value_stride + x]);
        if (!a.scales || value == SATURATED) return value;
        const float scale = __ldg(&a.scales[y * a.cols + x]);
        return scale != 0 ? value * scale : __uint_as_float(ABSENT_BITS);
    }

    // Returns whether the 3×3 has a gap.
    __device__ bool read_single(float (&single)[SINGLE_WORDS], int column, int row, bool &saturated) const {
        bool absent = false;
        saturated = false;
#pragma unroll
        for (int i = 0; i < 9; i++) {
            const float energy = single[i / 3 * SINGLE_ROW + i % 3] = read(column - 1 + i % 3, row - 1 + i / 3);
            absent |= is_absent(energy), saturated |= energy == SATURATED;
        }
        return absent || saturated;
    }

    __device__ void link(int i, int column, int row) const {
        const uint32_t bit = 1u << (column + MARGIN) % WARP;
        a.photons[i].place.next = atomicOr(word(column, row), bit) & bit ? first(column, row) : NONE;
        first(column, row) = i;
    }

    __device__ void unlink(int i) const {
        const Photon &p = a.photons[i];
        int before = first(p.column, p.row);
        if (before == i) {
            first(p.column, p.row) = p.place.next;
            if (p.place.next == NONE) atomicAnd(word(p.column, p.row), ~(1u << (p.column + MARGIN) % WARP));
            return;
        }
        while (a.photons[before].place.next != i) before = a.photons[before].place.next;
        a.photons[before].place.next = p.place.next;
    }

    // Returns the pixels within a radius of one that have photons, with a byte for each row.
    template <int RADIUS>
    __device__ uint64_t occupied_around(int column, int row) const {
        uint64_t set = 0;
#pragma unroll
        for (int y = 0; y <= 2 * RADIUS; y++) {
            const uint32_t *words = word(column - RADIUS, row - RADIUS + y);
            set |= (uint64_t)(__funnelshift_r(words[0], words[1], column - RADIUS + MARGIN) & ((2 << 2 * RADIUS) - 1)) << 8 * y;
        }
        return set;
    }

    // Calls visit with the index, the Place, the column and the row of each photon in a set of pixels from a corner.
    template <typename Visit>
    __device__ void each(uint64_t set, int left, int top, Visit visit) const {
        for (; set; set &= set - 1) {
            const int bit = __ffsll(set) - 1, x = left + bit % 8, y = top + bit / 8;
            for (int i = first(x, y); i != NONE;) {
                const Place place = a.photons[i].place;
                visit(i, place, x, y);
                i = place.next;
            }
        }
    }

    template <int RADIUS, typename Visit>
    __device__ void around(int column, int row, Visit visit) const {
        each(occupied_around<RADIUS>(column, row), column - RADIUS, row - RADIUS, visit);
    }

    // Wakes a photon for a round.
    __device__ void wake(int i, int round) const {
        if (atomicExch(&a.photons[i].awake, 1)) return;
        a.awake[append(&a.lengths->awake[round % 2])] = i;
        if (round > LEAST_ROUNDS) atomicAdd(&tally(AWAKE + round % 2), 1);
    }
};

__device__ Frame frame_of(const Arguments &a, int photon) { return {a, photon / a.room}; }

__device__ float distance(const Photon &p, const Place &q, int column, int row) {
    return farther((float)(column - p.column) + (q.x - p.place.x), (float)(row - p.row) + (q.y - p.place.y));
}

// photonfit.Cloud.share
__device__ float share(const Model &m, float distance) {
    const float g = fmaxf(1 - distance * m.steepness, 0);
    return g * g * (g * (((m.p[3] * g + m.p[2]) * g + m.p[1]) * g + m.p[0]));
}

// The window stays in registers, so each of its pixels looks whether the photon reaches it.
template <int WINDOW>
__device__ void add_charge(float *window, int left, int top, const Place &p, int column, int row, float charge, const Model &m) {
    const float before = share(m, p.x), after = share(m, 1 - p.x), above = share(m, p.y), below = share(m, 1 - p.y);
#pragma unroll
    for (int y = 0; y < WINDOW; y++) {
        const int dy = top + y - row;
        const float in_row = charge * (dy < 0 ? above : dy > 0 ? below : 1 - above - below);
#pragma unroll
        for (int x = 0; x < WINDOW; x++) {
            const int dx = left + x - column;
            if (abs(dx) <= 1 && abs(dy) <= 1) window[y * WINDOW + x] += in_row * (dx < 0 ? before : dx > 0 ? after : 1 - before - after);
        }
    }
}
