// What the resolver's kernels share. The Go files define the constants and explain the fields.
#pragma once

#include <cooperative_groups.h>
#include <stdint.h>

constexpr int WARP = 32;
constexpr int REACH = 2, LEAST_ROUNDS = 2, FEW_AWAKE = 32, MOST_ROUNDS = 48, MOST_TASKS = 12, MOST_PARTNERS = 3, WORK_OF_PHOTON = 7;
constexpr int POSITION_BITS = 12, ENERGY_BITS = 13, STEP_BITS = 8, BAND_BITS = 5, MARGIN = 3;
constexpr float FIT_REACH = 1.8f, STILL_DISTANCE = 0.15f, STILL_GAIN = 4, SATURATED = 1 << 24;
constexpr int MOST_LINES = 6, OFF_LINE = MOST_LINES, FIRST_SHARED = OFF_LINE + 1, SIDE = 5, TO_MIDDLE = SIDE / 2, NONE = -1;
constexpr uint32_t ABSENT_BITS = 0x80000000u, SPLIT_PRIORITY = 1 << 14;

// The words of photonfit.Single and photonfit.Pair.
constexpr int SINGLE_WORDS = 20, SINGLE_ROW = 4, SINGLE_PHOTON = 12, SINGLE_SUM = 15, SINGLE_DOUBTFUL = 16;
constexpr int PAIR_WORDS = 76, PAIR_OTHERS = 25, PAIR_HAD = 50, PAIR_MOST = 51, PAIR_PHOTONS = 52, PAIR_COUNT = 58, PAIR_GAIN = 59, PAIR_DOUBTFUL = 60, PAIR_AGAIN = 62;

struct Line {
    float energy, pull, cost;
};

struct Model {
    float steepness, p[4], rough_reach, per_energy, spread, single_spread;
    Line lines[MOST_LINES], usual;
    float other_cost, excess_cost, highest, divisible;
};

struct Ranks {
    uint16_t along[2][(1 << STEP_BITS) + 1], across[1 << BAND_BITS][(1 << BAND_BITS) + 1];
};

// Place is what other photons read of one, in a single load. Its next is in the same pixel.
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
    uint32_t proposal;  // the priority above the way to the middle, or 0
    uint8_t settled, tasks, round;
    bool doubtful, tried, disturbed, stale, gone;
};

struct __align__(16) Proposal {
    int32_t photons[2], column, row;
};

struct Task {
    Proposal proposal;
    float answer[2][3];
    uint8_t count;
    bool doubtful[2], touches[2], disturbs;
};

struct __align__(16) Record {
    int32_t x, y;
    float energy;
    uint8_t copies, kind, close, far;
};

// The fields of Totals. Those before OVERFLOWS are counted for each frame too, and then come that frame's own.
enum Tally {
    FRAMES, CROWDED_FRAMES, PHOTONS, OVERLAPPED, HEAPED, OUTSIDE_ENERGY, NOT_LONE, OFF_LINES, CLOSE, FAR,
    OFF_SENSOR, NO_GAIN, SATURATED_PEAKS, UNSETTLED, OVERFLOWS, TOTALS,
    RECORDS = TOTALS, BORN, AWAKE /* in even rounds, and then in odd ones */, WORK = 20 /* of 64 bits */, TALLIES = 32
};

// Lengths counts the entries of the lists, for even rounds and for odd ones, and the records of the batch. It also has the round to go on with.
struct Lengths {
    uint32_t awake[2], proposals[2], tasks[2], records, round;
};

// Mirrors gpuArguments in gpu.go. The batch's frames lie one after another in each array, so the index of a photon also tells its frame.
struct Arguments {
    const float *values;
    const uint32_t *peaks;
    const float *scales;  // or null
    const Ranks *ranks;
    const float2 *windows;
    Photon *photons;
    uint32_t *tallies, *occupied;
    int32_t *first;  // for each pixel whose bit is set, its first photon
    int32_t *awake;
    Proposal *proposals;
    Task *tasks;
    Lengths *lengths;
    unsigned long long *totals;
    uint32_t *canvas;
    // These are null unless records come down.
    Record *made, *records;  // by photon, and in order
    uint32_t *in_rows;
    uint2 *spans;  // the host's: where each frame's records start, and their number
    unsigned long long most_work;
    int32_t rows, cols, frames, value_stride, words, room, most_photons, window_count, zoom;
    uint32_t lone, seed, few_awake, round;
    float noise, typical, heap;
    Model model;
};
static_assert(sizeof(Arguments) == 360 && sizeof(Photon) == 64 && sizeof(Task) == 48 && sizeof(Ranks) == 3140, "a test checks the same sizes in Go");

__device__ int ceil_div(int a, int b) { return (a + b - 1) / b; }
__device__ float farther(float dx, float dy) { return fmaxf(fabsf(dx), fabsf(dy)); }
__device__ bool is_absent(float energy) { return __float_as_uint(energy) == ABSENT_BITS; }
__device__ const float *words_of(const Model &m) { return &m.steepness; }

// Returns a place in a list, with one atomic addition for all the lanes that call it together. They must name the same list.
__device__ uint32_t append(uint32_t *length) {
    const cooperative_groups::coalesced_group lanes = cooperative_groups::coalesced_threads();
    return lanes.shfl(lanes.thread_rank() == 0 ? atomicAdd(length, lanes.size()) : 0, 0) + lanes.thread_rank();
}
