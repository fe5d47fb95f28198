// The resolver on a GPU. rule.go explains the rounds. The sources are compiled without fused products, so
// that plain arithmetic gives the bytes of Go's. A batch takes these kernels, in the order of the file.

#include "harvest.cuh"
#include "round.cuh"

constexpr int SOW_THREADS = 256, ROUND_THREADS = 128, HARVEST_THREADS = 256, FINISH_THREADS = 512;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;

__device__ void sow_peak(const Frame &f, int column, int row) {
    const Arguments &a = f.a;
    const auto is_peak = [&](int x, int y) {
        return x >= 0 && y >= 0 && x < a.cols && a.peaks[((size_t)f.index * a.rows + y) * ceil_div(a.cols, WARP) + x / WARP] >> x % WARP & 1;
    };
    float single[SINGLE_WORDS] = {};
    bool saturated;
    const bool gaps = f.read_single(single, column, row, saturated);
    if (is_peak(column - 1, row) || is_peak(column - 1, row - 1) || is_peak(column, row - 1) || is_peak(column + 1, row - 1)) return;
    if (saturated || is_absent(single[SINGLE_ROW + 1])) {
        atomicAdd(&f.tally(saturated ? SATURATED_PEAKS : NO_GAIN), 1);
        return;
    }
    fitSingle(single, words_of(a.model));
    Photon p = {{single[SINGLE_PHOTON] - 1, single[SINGLE_PHOTON + 1] - 1, single[SINGLE_PHOTON + 2], NONE}, column, row, single[SINGLE_SUM]};
    p.awake = p.doubtful = gaps || single[SINGLE_DOUBTFUL] != 0;
    const int i = f.index * a.room + append(&f.tally(BORN));
    a.photons[i] = p, f.first(column, row) = i;
    atomicOr(f.word(column, row), 1u << (column + MARGIN) % WARP);
    if (!p.doubtful) return;
    a.awake[append(&a.lengths->awake[1])] = i;
    atomicAdd(&f.work(), (int)fminf(fmaxf(p.measured, 0) / a.model.usual.energy, 255) * WORK_OF_PHOTON);
}

// A block lists the peaks in a word for each thread, so that its warps are full when they fit them.
extern "C" __global__ void __launch_bounds__(SOW_THREADS) resolve_sow(const __grid_constant__ Arguments a) {
    __shared__ uint16_t peaks[SOW_THREADS * WARP];
    __shared__ uint32_t count;
    const int in_row = ceil_div(a.cols, WARP), words = a.rows * in_row, parts = ceil_div(words, SOW_THREADS), first = blockIdx.x % parts * SOW_THREADS;
    const Frame f = {a, (int)(blockIdx.x / parts)};
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    uint32_t set = first + threadIdx.x < words ? a.peaks[(size_t)f.index * words + first + threadIdx.x] : 0;
    for (int at = set ? atomicAdd(&count, __popc(set)) : 0; set; set &= set - 1) peaks[at++] = threadIdx.x * WARP + __ffs(set) - 1;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += SOW_THREADS) {
        const int word = first + peaks[i] / WARP;
        sow_peak(f, word % in_row * WARP + peaks[i] % WARP, word / in_row);
    }
}

// Workers is the threads that share the parts of a round.
struct Workers {
    const Arguments &a;
    // A short list goes to one warp of each block, and so to all multiprocessors.
    const uint32_t thread = (threadIdx.x / WARP * gridDim.x + blockIdx.x) * WARP + threadIdx.x % WARP, threads = gridDim.x * ROUND_THREADS;

    __device__ void propose_all(int round) const {
        const uint32_t now = round % 2;
        for (uint32_t i = thread, end = a.lengths->awake[now]; i < end; i += threads) propose(a, a.awake[i], round);
        for (uint32_t frame = thread; frame < a.frames; frame += threads) Frame{a, (int)frame}.tally(AWAKE + !now) = 0;
        if (thread == 0) a.lengths->awake[!now] = a.lengths->proposals[!now] = a.lengths->tasks[!now] = 0;
    }

    __device__ void judge_all(int round) const {
        for (uint32_t i = thread, end = a.lengths->proposals[round % 2]; i < end; i += threads) judge(a, a.proposals[i], round);
        for (uint32_t frame = thread; frame < a.frames; frame += threads) Frame{a, (int)frame}.work() += Frame{a, (int)frame}.tally(AWAKE + round % 2);
    }

    __device__ void fit_all(int round) const {
        for (uint32_t i = thread, end = a.lengths->tasks[round % 2]; i < end; i += threads) fit(a, a.tasks[i], round);
    }

    __device__ void commit_all(int round) const {
        for (uint32_t i = thread, end = a.lengths->tasks[round % 2]; i < end; i += threads) replace(a, a.tasks[i], round);
        for (uint32_t i = threads - 1 - thread, end = a.lengths->proposals[round % 2]; i < end; i += threads) retract(a, a.proposals[i], round);
    }
};

// The first rounds have a launch for each part, since all but the fits then run with many more threads.
#define PART(name) \
    extern "C" __global__ void __launch_bounds__(ROUND_THREADS) resolve_##name(const __grid_constant__ Arguments a) { Workers{a}.name##_all(a.round); }

PART(propose)
PART(judge)
PART(fit)
PART(commit)

// The other rounds take two launches. The first ends when few photons are awake, and a small grid does the rest, which is mostly waiting.
extern "C" __global__ void __launch_bounds__(ROUND_THREADS) resolve_rounds(const __grid_constant__ Arguments a) {
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    const Workers workers = {a};
    int round = a.few_awake ? a.round : a.lengths->round;
    for (; round <= MOST_ROUNDS && a.lengths->awake[round % 2] > a.few_awake; round++) {
        workers.propose_all(round);
        grid.sync();
        workers.judge_all(round);
        grid.sync();
        workers.fit_all(round);
        grid.sync();
        workers.commit_all(round);
        grid.sync();
    }
    if (a.few_awake && workers.thread == 0) a.lengths->round = round;
}

// Each frame has the same number of blocks.
extern "C" __global__ void __launch_bounds__(HARVEST_THREADS) resolve_harvest(const __grid_constant__ Arguments a) {
    const int parts = gridDim.x / a.frames;
    const Frame f = {a, (int)(blockIdx.x / parts)};
    uint32_t tallies[TOTALS + 1] = {};
    for (uint32_t born = f.tally(BORN), k = blockIdx.x % parts * HARVEST_THREADS + threadIdx.x; k < born; k += parts * HARVEST_THREADS) {
        const int i = f.index * a.room + k;
        const Photon p = a.photons[i];
        if (p.gone) continue;
        if ((unsigned)p.column >= a.cols || (unsigned)p.row >= a.rows) {
            tallies[OFF_SENSOR]++;
            continue;
        }
        const Record record = record_of(f, i, p);
        tallies[UNSETTLED] += p.doubtful && !p.tried || p.place.energy > a.heap;
        paint(a, record, tallies);
        if (a.made) a.made[i] = record, atomicAdd(&a.in_rows[f.index * a.rows + p.row], 1);
    }
#pragma unroll
    for (int which = PHOTONS; which <= RECORDS; which++) {
        uint32_t sum = tallies[which];
        if (!__any_sync(ALL_LANES, sum)) continue;
        for (int step = 1; step < WARP; step *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, step);
        if (threadIdx.x % WARP == 0) atomicAdd(&f.tally(which), sum);
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) *a.lengths = {};
}

// Each thread puts the records of some rows in their order.
__device__ void order_records(const Frame &f) {
    __shared__ uint32_t starts[FINISH_THREADS];
    const Arguments &a = f.a;
    const int each = ceil_div(a.rows, FINISH_THREADS), top = min((int)threadIdx.x * each, a.rows), bottom = min(top + each, a.rows);
    uint32_t *in_rows = a.in_rows + f.index * a.rows;
    starts[threadIdx.x] = 0;
    for (int row = top; row < bottom; row++) starts[threadIdx.x] += in_rows[row], in_rows[row] = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        uint32_t start = atomicAdd(&a.lengths->records, f.tally(RECORDS));
        a.spans[f.index] = {start, f.tally(RECORDS)};
        for (uint32_t &count : starts) start += count, count = start - count;
    }
    __syncthreads();
    Record *next = a.records + starts[threadIdx.x];
    for (int row = top; row < bottom; row++) {
        for (int left = -MARGIN; left < a.cols; left += WARP) {
            for (uint32_t set = *f.word(left, row); set; set &= set - 1) {
                const int column = left + __ffs(set) - 1;
                for (int i = f.first(column, row); i != NONE && (unsigned)column < a.cols; i = a.photons[i].place.next) *next++ = a.made[i];
            }
        }
    }
    __syncthreads();
}

// A block ends a frame, and leaves its memory as it found it.
extern "C" __global__ void __launch_bounds__(FINISH_THREADS) resolve_finish(const __grid_constant__ Arguments a) {
    const Frame f = {a, (int)blockIdx.x};
    if (a.made) order_records(f);
    for (int i = threadIdx.x; i < (a.rows + 2 * MARGIN) * a.words; i += FINISH_THREADS) f.word(-MARGIN, -MARGIN)[i] = 0;
    if (const int which = threadIdx.x; which < TOTALS) {
        const uint32_t count = which == FRAMES ? 1 : which == CROWDED_FRAMES ? f.tally(UNSETTLED) > 2 + f.tally(RECORDS) / 20 : f.tally(which);
        if (count) atomicAdd(&a.totals[which], count);
    }
    __syncthreads();
    if (threadIdx.x < TALLIES) f.tally(threadIdx.x) = 0;
}
