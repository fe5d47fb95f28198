// The photon rule on a GPU. rule.go fixes the order of the float32 operations,
// and kernels.go is this file's twin. Every product and sum below is written
// with a rounding intrinsic, which the compiler never fuses.
//
// A batch takes four launches. find walks the frames in order and leaves v and
// two bit planes. count_rows and scan turn the hit bits into positions, and
// gather writes the records there, so their order needs no atomics and their
// number no cap.

#include <cooperative_groups.h>
#include <stdint.h>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;
constexpr int FIND_WARPS = 10, ROWS_PER_WARP = 2;
constexpr int FIND_THREADS = FIND_WARPS * WARP, TILE_ROWS = FIND_WARPS * ROWS_PER_WARP;
constexpr int ROW_THREADS = 256, SCAN_THREADS = 1024;

constexpr uint32_t ABSENT_BITS = 0x80000000u;  // v = -0
constexpr float LARGEST_FLOAT = 1e12f;
constexpr int LEAST_GROUP_PIXELS = 8;
constexpr float KEYS_PER_ADU = 4, LARGEST_KEY = 32766;

struct Counts {
    uint32_t clusters, updated, missing, unusable, stale;
};

// Mirrors gpuArguments in gpu_arguments.go.
struct Arguments {
    float *base, *offset, *variance;
    const float *gate;
    uint32_t *hit_map, *seen;
    const void *raw;
    float *values;
    uint32_t *hit_bits, *update_bits, *row_starts;
    Counts *counts, *host_counts;
    uint32_t *out;
    uint64_t out_first, out_end;  // the words of the batch's output that out takes
    int32_t rows, cols, frames;
    int32_t group_rows, group_cols;
    int32_t period, phase, recover;
    uint32_t largest, float_frames, float_values;
    float sigma2, inverse_size, weight, keep, least_variance;
};

__device__ int ceil_div(int a, int b) { return (a + b - 1) / b; }
__device__ bool is_absent(float v) { return __float_as_uint(v) == ABSENT_BITS; }

// Returns a pixel of the batch: a uint16, or the bits of a float.
__device__ uint32_t load_raw(const Arguments &a, size_t at) {
    return a.float_frames ? ((const uint32_t *)a.raw)[at] : ((const uint16_t *)a.raw)[at];
}

// Stores v of one pixel. A whole warp calls it; lanes outside the frame pass raw = 0.
__device__ void subtract(const Arguments &a, int frame, bool inside, int pixel, uint32_t raw, float base, float offset) {
    // Adding 0 keeps a stored -0 from reading as absent.
    const float value = a.float_frames ? __fadd_rn(__uint_as_float(raw), 0) : (float)raw;
    const bool absent = a.float_frames ? !(fabsf(value) <= LARGEST_FLOAT) : raw > a.largest;
    unsigned unusable = __ballot_sync(ALL_LANES, absent);
    if (unusable) {
        unsigned missing = __ballot_sync(ALL_LANES, a.float_frames ? absent : raw == 0xFFFF);
        if (threadIdx.x % WARP == 0) {
            atomicAdd(&a.counts[frame].unusable, __popc(unusable));
            atomicAdd(&a.counts[frame].missing, __popc(missing));
        }
    }
    if (inside) {
        float v = __fsub_rn(__fsub_rn(value, base), offset);
        a.values[(size_t)frame * a.rows * a.cols + pixel] = absent || v != v ? __uint_as_float(ABSENT_BITS) : v;
    }
}

// Adds S values in threes from the left, then the rest one by one.
template <int S>
__device__ float window_sum(const float (&x)[S]) {
    float sum = __fadd_rn(__fadd_rn(x[0], x[1]), x[2]);
#pragma unroll
    for (int k = 3; k + 3 <= S; k += 3) sum = __fadd_rn(sum, __fadd_rn(__fadd_rn(x[k], x[k + 1]), x[k + 2]));
#pragma unroll
    for (int k = S / 3 * 3; k < S; k++) sum = __fadd_rn(sum, x[k]);
    return sum;
}

template <int S>
__device__ float window_peak(const float (&x)[S]) {
    float peak = x[0];
#pragma unroll
    for (int k = 1; k < S; k++) peak = fmaxf(peak, x[k]);
    return peak;
}

// Decides one tile of a frame, and subtracts the new pedestal from the next frame.
template <int S>
__device__ void decide_tile(const Arguments &a, int frame, int top, int word) {
    constexpr int R = S / 2, WIDTH = WARP + 2 * R, HEIGHT = TILE_ROWS + 2 * R;
    __shared__ float tile[HEIGHT][WIDTH], sums[TILE_ROWS][WIDTH], peaks[TILE_ROWS][WIDTH];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int x = word * WARP + lane, words = ceil_div(a.cols, WARP);
    const size_t pixels = (size_t)a.rows * a.cols;
    const bool has_next = frame + 1 < a.frames, period_ends = (a.phase + frame + 1) % a.period == 0;

    // All loads start before the first barrier, so that their latencies overlap.
    float base[ROWS_PER_WARP] = {}, offset[ROWS_PER_WARP] = {}, variance[ROWS_PER_WARP] = {}, gate[ROWS_PER_WARP] = {};
    uint32_t next[ROWS_PER_WARP] = {};
#pragma unroll
    for (int r = 0; r < ROWS_PER_WARP; r++) {
        int y = top + warp * ROWS_PER_WARP + r, pixel = y * a.cols + x;
        if (x < a.cols && y < a.rows) {
            base[r] = a.base[pixel], offset[r] = a.offset[pixel], variance[r] = a.variance[pixel], gate[r] = a.gate[pixel];
            if (has_next) next[r] = load_raw(a, (frame + 1) * pixels + pixel);
        }
    }
    constexpr int LOADS = (HEIGHT * WIDTH + FIND_THREADS - 1) / FIND_THREADS;
    float loaded[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
        int i = k * FIND_THREADS + threadIdx.x, y = top - R + i / WIDTH, column = word * WARP - R + i % WIDTH;
        bool inside = i < HEIGHT * WIDTH && y >= 0 && y < a.rows && column >= 0 && column < a.cols;
        loaded[k] = inside ? a.values[frame * pixels + y * a.cols + column] : __uint_as_float(ABSENT_BITS);
    }
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
        int i = k * FIND_THREADS + threadIdx.x;
        if (i < HEIGHT * WIDTH) tile[i / WIDTH][i % WIDTH] = loaded[k];
    }
    __syncthreads();

    // A warp combines the columns of its own rows, so only it has to wait for them.
    for (int i = lane; i < ROWS_PER_WARP * WIDTH; i += WARP) {
        int row = warp * ROWS_PER_WARP + i / WIDTH;
        float column[S];
#pragma unroll
        for (int k = 0; k < S; k++) column[k] = tile[row + k][i % WIDTH];
        sums[row][i % WIDTH] = window_sum(column), peaks[row][i % WIDTH] = window_peak(column);
    }
    __syncwarp();

#pragma unroll
    for (int r = 0; r < ROWS_PER_WARP; r++) {
        const int row = warp * ROWS_PER_WARP + r, y = top + row, pixel = y * a.cols + x;
        if (y >= a.rows) break;
        float across_sums[S], across_peaks[S];
#pragma unroll
        for (int k = 0; k < S; k++) across_sums[k] = sums[row][lane + k], across_peaks[k] = peaks[row][lane + k];
        const float v = tile[row + R][lane + R], peak = window_peak(across_peaks);
        const float level = fmaxf(fmaxf(__fmul_rn(window_sum(across_sums), a.inverse_size), peak), -v);
        const bool busy = __fmul_rn(level, level) > __fmul_rn(a.sigma2, gate[r]);
        const bool hit = busy && v == peak && v > 0, update = !busy && !is_absent(v);
        if (update) {
            float step = __fmul_rn(a.weight, v);
            a.offset[pixel] = offset[r] = __fadd_rn(offset[r], step);
            a.variance[pixel] = fmaxf(__fmul_rn(a.keep, __fadd_rn(variance[r], __fmul_rn(step, v))), a.least_variance);
        }
        if (hit) atomicAdd(&a.hit_map[pixel], 1);

        const unsigned hits = __ballot_sync(ALL_LANES, hit), updates = __ballot_sync(ALL_LANES, update);
        if (lane == 0) {
            size_t at = ((size_t)frame * a.rows + y) * words + word;
            a.hit_bits[at] = hits, a.update_bits[at] = updates;
        }
        uint32_t *seen = &a.seen[y * words + word];
        if (!period_ends) {
            if (lane == 0) atomicOr(seen, updates);  // unlike a load, it is not waited for
        } else {
            const unsigned ever = updates | __shfl_sync(ALL_LANES, lane == 0 ? atomicExch(seen, 0) : 0, 0);
            if (!(ever >> lane & 1) && !is_absent(v)) {
                atomicAdd(&a.counts[frame].stale, 1);
                if (a.recover) {
                    float whole = truncf(v);
                    a.base[pixel] = base[r] = __fadd_rn(base[r], whole);
                    a.offset[pixel] = offset[r] = __fadd_rn(offset[r], __fsub_rn(v, whole));
                }
            }
        }
        if (has_next) subtract(a, frame + 1, x < a.cols, pixel, next[r], base[r], offset[r]);
    }
    __syncthreads();
}

// Subtracts from one readout group the median of its keys, found a byte at a time.
__device__ void remove_common_mode(const Arguments &a, float *values, int top, int left) {
    __shared__ int histogram[256], chosen, rank;
    const int width = min(a.group_cols, a.cols - left), size = min(a.group_rows, a.rows - top) * width;
    auto value = [&](int i) -> float & { return values[(top + i / width) * a.cols + left + i % width]; };

    for (int shift = 8; shift >= 0; shift -= 8) {
        if (threadIdx.x < 256) histogram[threadIdx.x] = 0;
        __syncthreads();
        for (int i = threadIdx.x; i < size; i += FIND_THREADS) {
            float v = value(i);
            int key = 32768 + __float2int_rn(fminf(fmaxf(__fmul_rn(v, KEYS_PER_ADU), -LARGEST_KEY), LARGEST_KEY));
            if (!is_absent(v) && (shift == 8 || key >> 8 == chosen)) atomicAdd(&histogram[key >> shift & 255], 1);
        }
        __syncthreads();
        if (threadIdx.x < WARP) {
            // Each lane takes eight bins; the one whose bins hold the rank walks them.
            int own = 0;
            for (int k = 0; k < 8; k++) own += histogram[threadIdx.x * 8 + k];
            int through = own;
            for (int step = 1; step < WARP; step *= 2) {
                int before = __shfl_up_sync(ALL_LANES, through, step);
                if (threadIdx.x >= step) through += before;
            }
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
    if (chosen < 0) return;
    const float median = __fmul_rn((float)(chosen - 32768), 1 / KEYS_PER_ADU);
    for (int i = threadIdx.x; i < size; i += FIND_THREADS) {
        float &v = value(i);
        if (!is_absent(v)) v = __fsub_rn(v, median);
    }
}

// Blocks stride over the tiles, so any grid that is resident covers any frame.
template <int S>
__device__ void find(const Arguments &a) {
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    const int words = ceil_div(a.cols, WARP), tiles = words * ceil_div(a.rows, TILE_ROWS);

    for (int at = blockIdx.x * FIND_WARPS + threadIdx.x / WARP; at < a.rows * words; at += gridDim.x * FIND_WARPS) {
        const int x = at % words * WARP + threadIdx.x % WARP, pixel = at / words * a.cols + x;
        const bool inside = x < a.cols;
        subtract(a, 0, inside, pixel, inside ? load_raw(a, pixel) : 0, inside ? a.base[pixel] : 0, inside ? a.offset[pixel] : 0);
    }
    for (int frame = 0; frame < a.frames; frame++) {
        grid.sync();
        if (a.group_rows) {
            const int across = ceil_div(a.cols, a.group_cols), groups = across * ceil_div(a.rows, a.group_rows);
            for (int g = blockIdx.x; g < groups; g += gridDim.x)
                remove_common_mode(a, a.values + (size_t)frame * a.rows * a.cols, g / across * a.group_rows, g % across * a.group_cols);
            grid.sync();
        }
        for (int t = blockIdx.x; t < tiles; t += gridDim.x) decide_tile<S>(a, frame, t / words * TILE_ROWS, t % words);
    }
}

// One warp counts the bits of one row of the batch.
extern "C" __global__ void __launch_bounds__(ROW_THREADS) count_rows(Arguments a) {
    const int line = blockIdx.x * (ROW_THREADS / WARP) + threadIdx.x / WARP, words = ceil_div(a.cols, WARP);
    if (line >= a.frames * a.rows) return;
    uint32_t hits = 0, updates = 0;
    for (int word = threadIdx.x % WARP; word < words; word += WARP) {
        hits += __popc(a.hit_bits[(size_t)line * words + word]);
        updates += __popc(a.update_bits[(size_t)line * words + word]);
    }
    for (int step = WARP / 2; step; step /= 2)
        hits += __shfl_down_sync(ALL_LANES, hits, step), updates += __shfl_down_sync(ALL_LANES, updates, step);
    if (threadIdx.x % WARP == 0) {
        a.row_starts[line] = hits;
        atomicAdd(&a.counts[line / a.rows].updated, updates);
    }
}

// One block turns each row's count into its first cluster's index, and hands
// the frames' counts to the host.
extern "C" __global__ void __launch_bounds__(SCAN_THREADS) scan(Arguments a) {
    __shared__ uint32_t warp_totals[SCAN_THREADS / WARP];
    const int lines = a.frames * a.rows, share = ceil_div(lines, SCAN_THREADS);
    const int first = min((int)threadIdx.x * share, lines), end = min(first + share, lines);
    uint32_t own = 0;
    for (int line = first; line < end; line++) own += a.row_starts[line];
    uint32_t through = own;
    for (int step = 1; step < WARP; step *= 2) {
        uint32_t before = __shfl_up_sync(ALL_LANES, through, step);
        if (threadIdx.x % WARP >= step) through += before;
    }
    if (threadIdx.x % WARP == WARP - 1) warp_totals[threadIdx.x / WARP] = through;
    __syncthreads();
    uint32_t start = through - own;
    for (int warp = 0; warp < threadIdx.x / WARP; warp++) start += warp_totals[warp];
    for (int line = first; line < end; line++) {
        uint32_t count = a.row_starts[line];
        a.row_starts[line] = start, start += count;
    }
    if (threadIdx.x == SCAN_THREADS - 1) a.row_starts[lines] = start;
    __syncthreads();

    for (int frame = threadIdx.x; frame < a.frames; frame += SCAN_THREADS) {
        Counts counts = a.counts[frame];
        counts.clusters = a.row_starts[(frame + 1) * a.rows] - a.row_starts[frame * a.rows];
        a.host_counts[frame] = counts, a.counts[frame] = {};
    }
}

// One warp writes the records of one row, leaving two words before each frame
// for its header. Lanes take consecutive words, across records.
template <int S>
__device__ void gather(const Arguments &a) {
    constexpr int R = S / 2, RECORD = 1 + S * S, WARPS = ROW_THREADS / WARP;
    __shared__ uint16_t centres[WARPS][WARP * WARP];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int line = blockIdx.x * WARPS + warp, words = ceil_div(a.cols, WARP);
    if (line >= a.frames * a.rows) return;
    const int frame = line / a.rows, y = line % a.rows;
    const float *values = a.values + (size_t)frame * a.rows * a.cols;
    uint64_t at = (uint64_t)a.row_starts[line] * RECORD + 2 * (frame + 1);

    for (int first = 0; first < words && at < a.out_end; first += WARP) {
        unsigned bits = first + lane < words ? a.hit_bits[(size_t)line * words + first + lane] : 0;
        int through = __popc(bits);
        for (int step = 1; step < WARP; step *= 2) {
            int before = __shfl_up_sync(ALL_LANES, through, step);
            if (lane >= step) through += before;
        }
        const int size = __shfl_sync(ALL_LANES, through, WARP - 1) * RECORD;
        for (int i = through - __popc(bits); bits; bits &= bits - 1) centres[warp][i++] = (first + lane) * WARP + __ffs(bits) - 1;
        __syncwarp();

#pragma unroll 4
        for (int i = lane; i < size; i += WARP) {
            if (at + i < a.out_first || at + i >= a.out_end) continue;
            const int x = centres[warp][i / RECORD], cell = i % RECORD - 1;
            const int row = y - R + cell / S, column = x - R + cell % S;
            const bool inside = cell >= 0 && row >= 0 && row < a.rows && column >= 0 && column < a.cols;
            const float v = inside ? values[row * a.cols + column] : 0;
            uint32_t word = __float2int_rz(__fadd_rn(v, copysignf(0.49999997f, v)));
            if (a.float_values) word = is_absent(v) ? 0 : __float_as_uint(v);
            a.out[at + i - a.out_first] = cell < 0 ? x | (uint32_t)y << 16 : word;
        }
        __syncwarp();
        at += size;
    }
}

#define KERNELS(S)                                                                                  \
    extern "C" __global__ void __launch_bounds__(FIND_THREADS, 2) find##S(Arguments a) { find<S>(a); } \
    extern "C" __global__ void __launch_bounds__(ROW_THREADS) gather##S(Arguments a) { gather<S>(a); }

KERNELS(3)
KERNELS(5)
KERNELS(7)
KERNELS(9)
