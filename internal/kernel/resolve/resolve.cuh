// What the resolver's kernels share. The Go files define the constants and explain the fields.
#pragma once

#include <stdint.h>

#include "../photonfit/kernels.cuh"

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;

constexpr int REACH = 2, MOST_ROUNDS = 48, MOST_TASKS = 12, MOST_PARTNERS = 3, POSITION_BITS = 12, RANK_BITS = 8, ENERGY_BITS = 13, MARGIN = 3;
constexpr float CLOSE_REACH = 1.5f, FIT_REACH = 1.8f, STILL_DISTANCE = 0.15f, STILL_GAIN = 1, LARGEST_VALUE = 1e5f, SATURATED = 1 << 24;
constexpr int MOST_LINES = 6, OFF_LINE = MOST_LINES, FIRST_SHARED = OFF_LINE + 1, SIDE = 5, TO_MIDDLE = SIDE / 2, NONE = -1;
constexpr int HOLDS_ABSENT = 1, HOLDS_SATURATED = 2;
constexpr uint32_t ABSENT_BITS = 0x80000000u, SPLIT_PRIORITY = 1 << 16;

struct Line {
    float energy, pull, cost;
};

struct Model {
    float steepness, p[4], spread, single_spread;
    Line lines[MOST_LINES], usual;
    float other_cost, excess_cost, highest, divisible;
};

// The words of photonfit.Single and photonfit.Pair.
constexpr int SINGLE_WORDS = 16, SINGLE_PHOTON = 9, SINGLE_SUM = 12, SINGLE_DOUBTFUL = 13;
constexpr int PAIR_WORDS = 72, PAIR_RAW = 25, PAIR_MOST = 50, PAIR_PHOTONS = 56, PAIR_COUNT = 62, PAIR_GAIN = 63, PAIR_DOUBTFUL = 64;

// Place is what other photons read of one, in a single load.
struct __align__(16) Place {
    float x, y, energy;
    int32_t next;
};

struct Photon {
    Place place;
    int32_t column, row;
    float measured;
    uint32_t awake;
    int32_t partners[MOST_PARTNERS];
    uint8_t settled, tasks, disturbed;
    bool doubtful : 1, tried : 1, stale : 1, gone : 1;
};

// Proposal is the first part of a task.
struct __align__(16) Proposal {
    int32_t photons[2];
    uint16_t column, row;
    uint32_t priority;
};

struct Task {
    Proposal proposal;
    float answer[2][3];
    uint8_t count;
    bool doubtful[2], disturbs;
};

struct Record {
    int32_t x, y;
    float energy;
    uint8_t copies, kind, close, far;
};

struct Counts {
    uint32_t records, off_sensor, no_gain, saturated, unsettled;
};

enum Total { FRAMES, CROWDED_FRAMES, PHOTONS, OVERLAPPED, HEAPED, OUTSIDE_ENERGY, NOT_LONE, OFF_LINES, CLOSE, FAR, OFF_SENSOR, NO_GAIN, SATURATED_PEAKS, UNSETTLED, OVERFLOWS };

// Lengths counts the entries of the lists, for even rounds and for odd ones.
struct Lengths {
    uint32_t awake[2], proposals[2], tasks[2];
};

// Mirrors gpuArguments in gpu.go. The batch's frames lie one after another in each array, so an index of a photon also tells its frame.
struct Arguments {
    const float *values;
    const uint32_t *peaks;
    const float *factors;  // null if all are the same
    const uint16_t *ranks;
    const float2 *windows;
    Photon *photons;
    uint32_t *born, *born_before;  // in each frame, now and when the round began
    uint32_t *occupied;
    int32_t *first;
    uint32_t *claims;
    int32_t *awake;
    Proposal *proposals;
    Task *tasks;
    Lengths *lengths;
    Counts *counts;
    uint32_t *row_starts, *host_records;  // null unless records come down
    Record *records;
    unsigned long long *totals;
    uint32_t *canvas;
    int32_t rows, cols, frames, value_stride, stride, words, room, most_photons, window_count, zoom;
    uint32_t lone, seed;
    float factor, noise, typical, heap;
    Model model;
};
static_assert(sizeof(Arguments) == 360 && sizeof(Photon) == 48 && sizeof(Task) == 48 && sizeof(Record) == 16, "a test checks the same sizes in Go");

__device__ int ceil_div(int a, int b) { return (a + b - 1) / b; }
__device__ float farther(float dx, float dy) { return fmaxf(fabsf(dx), fabsf(dy)); }
__device__ float absent() { return __uint_as_float(0x7F800000u); }

// Returns a place in a list for each lane that calls it.
__device__ uint32_t append(uint32_t *length) { return atomicAdd(length, 1); }

// Frame is frame.go.
struct Frame {
    const Arguments &a;
    const int index;

    __device__ size_t line(int row) const { return (size_t)index * (a.rows + 2 * MARGIN) + row + MARGIN; }
    __device__ size_t at(int column, int row) const { return line(row) * a.stride + column + MARGIN; }
    __device__ uint32_t *word(int column, int row) const { return a.occupied + line(row) * a.words + (column + MARGIN) / WARP; }
    __device__ uint32_t occupied_from(int column, int row) const {
        const uint32_t *words = word(column, row);
        return __funnelshift_r(words[0], words[1], column + MARGIN);
    }

    __device__ float read(int x, int y, int &holds) const {
        const bool inside = (unsigned)x < a.cols && (unsigned)y < a.rows;
        const float value = inside ? __ldg(&a.values[((size_t)index * a.rows + y) * a.value_stride + x]) : __uint_as_float(ABSENT_BITS);
        const float factor = a.factors && inside ? __ldg(&a.factors[y * a.cols + x]) : a.factor;
        const int here = value == SATURATED ? HOLDS_ABSENT | HOLDS_SATURATED : __float_as_uint(value) == ABSENT_BITS || factor == 0 ? HOLDS_ABSENT : 0;
        holds |= here;
        return here ? absent() : fminf(fmaxf(value * factor, -LARGEST_VALUE), LARGEST_VALUE);
    }

    __device__ int read_single(float (&single)[SINGLE_WORDS], int column, int row) const {
        int holds = 0;
#pragma unroll
        for (int i = 0; i < 9; i++) {
            const float value = read(column - 1 + i % 3, row - 1 + i / 3, holds);
            single[i] = value == absent() ? 0 : value;
        }
        return holds;
    }

    // A task owns the pixels that it links and unlinks, but not the rest of their words. An empty pixel's first is NONE.
    __device__ void link(int i, int column, int row) const {
        int32_t &first = a.first[at(column, row)];
        a.photons[i].place.next = first - 1;
        first = i + 1;
        atomicOr(word(column, row), 1u << (column + MARGIN) % WARP);
    }

    __device__ int first_in(int column, int row) const { return a.first[at(column, row)] - 1; }

    __device__ void unlink(int i) const {
        const Photon &p = a.photons[i];
        int before = first_in(p.column, p.row);
        if (before == i) {
            a.first[at(p.column, p.row)] = p.place.next + 1;
            if (p.place.next == NONE) atomicAnd(word(p.column, p.row), ~(1u << (p.column + MARGIN) % WARP));
            return;
        }
        while (a.photons[before].place.next != i) before = a.photons[before].place.next;
        a.photons[before].place.next = p.place.next;
    }

    // Returns a byte of bits for each row within a radius of a pixel.
    template <int RADIUS>
    __device__ uint64_t occupied_around(int column, int row) const {
        uint64_t set = 0;
#pragma unroll
        for (int y = 0; y <= 2 * RADIUS; y++) set |= (uint64_t)(occupied_from(column - RADIUS, row - RADIUS + y) & ((2 << 2 * RADIUS) - 1)) << 8 * y;
        return set;
    }

    // Calls visit with the index, the Place, the column and the row of each photon.
    template <int RADIUS, typename Visit>
    __device__ void around(int column, int row, Visit visit) const {
        for (uint64_t set = occupied_around<RADIUS>(column, row); set; set &= set - 1) {
            const int bit = __ffsll(set) - 1, x = column - RADIUS + bit % 8, y = row - RADIUS + bit / 8;
            for (int i = first_in(x, y); i != NONE;) {
                const Place place = a.photons[i].place;
                visit(i, place, x, y);
                i = place.next;
            }
        }
    }

    __device__ bool is_apart(int column, int row) const { return !(occupied_around<REACH>(column, row) & ~(1ull << 9 * REACH)); }
};

__device__ Frame frame_of(const Arguments &a, int photon) { return {a, photon / a.room}; }

__device__ float distance(const Photon &p, const Place &q, int column, int row) {
    return farther((float)(column - p.column) + (q.x - p.place.x), (float)(row - p.row) + (q.y - p.place.y));
}

__device__ float beyond(const Model &m, float distance) {
    const float t = 1 - distance * m.steepness, g = t > 0 ? t : 0;
    return g * g * (g * (((m.p[3] * g + m.p[2]) * g + m.p[1]) * g + m.p[0]));
}

// The window stays in registers, so each of its pixels looks whether the photon reaches it.
template <int WINDOW, int WORDS>
__device__ void subtract(float (&window)[WORDS], int left, int top, const Place &p, int column, int row, const Model &m) {
    const float to_left = beyond(m, p.x), to_right = beyond(m, 1 - p.x), up = beyond(m, p.y), down = beyond(m, 1 - p.y);
#pragma unroll
    for (int y = 0; y < WINDOW; y++) {
        const int dy = top + y - row;
        const float in_row = p.energy * (dy < 0 ? up : dy > 0 ? down : 1 - up - down);
#pragma unroll
        for (int x = 0; x < WINDOW; x++) {
            const int dx = left + x - column;
            if (abs(dx) <= 1 && abs(dy) <= 1) window[y * WINDOW + x] -= in_row * (dx < 0 ? to_left : dx > 0 ? to_right : 1 - to_left - to_right);
        }
    }
}

__device__ void wake(const Arguments &a, int i, uint32_t *length) {
    if (!atomicExch(&a.photons[i].awake, 1)) a.awake[append(length)] = i;
}
