// The filter chain on a GPU; rows.go is this file's twin.
//
// A block takes a tile of 256 by 64 pixels through up to 8 steps, reading and
// writing it once. The tile stays in registers: a thread holds 8 by 8 pixels,
// gets the columns beside them from its warp, and the rows above and below them
// through shared memory. Each blur or sobel spoils one more pixel around the
// tile's rim, so tiles overlap and only their insides are stored.

#include <stdint.h>

constexpr int WARP = 32, WARPS = 8, THREADS = WARP * WARPS;
constexpr int SIDE = 8;  // of a thread's square
constexpr int TILE_ROWS = WARPS * SIDE, INSIDE_COLS = (WARP - 2) * SIDE;
constexpr unsigned ALL_LANES = 0xFFFFFFFFu;
constexpr uint32_t BLUR = 1, THRESHOLD = 3;
constexpr uint32_t EACH = 0x00010001u;  // puts a number in both halves of a word

// Mirrors gpuArguments in gpu.go.
struct Arguments {
    const uint8_t *in;
    uint8_t *out;
    uint64_t ops, levels;  // a byte for each step, the first lowest; 0 ends the ops
    int32_t rows, cols;
    int32_t rim;  // the number of blurs and sobels
    uint32_t tiles_across, tiles_down;
};
static_assert(sizeof(Arguments) == 56, "the tests check the same size");

// Eight pixels of a row. Word i holds pixel i in its low half and pixel i + 4 in
// its high half, so an addition serves two pixels, and their neighbours are the
// words beside it.
struct alignas(16) Row {
    uint32_t word[4];
};

__device__ __forceinline__ Row unpack(uint2 bytes) {
    Row row;
#pragma unroll
    for (int i = 0; i < 4; i++) row.word[i] = __byte_perm(bytes.x, bytes.y, 0x0400 + 0x0101 * i) & 0xFF * EACH;
    return row;
}

__device__ __forceinline__ uint2 pack(const Row &row) {
    const uint32_t first = row.word[0] | row.word[1] << 8, second = row.word[2] | row.word[3] << 8;
    return make_uint2(__byte_perm(first, second, 0x5410), __byte_perm(first, second, 0x7632));
}

// Columns finds each pixel's neighbours in its row, where those at the frame's
// edges are their own. The whole warp calls it together.
struct Columns {
    uint32_t first;  // all ones in the half that is the frame's first column
    Row last;        // likewise its last

    __device__ __forceinline__ Columns(int x, int cols) {
        first = x == 0 ? 0xFFFFu : 0;
#pragma unroll
        for (int i = 0; i < 4; i++) last.word[i] = x + i == cols - 1 ? 0xFFFFu : x + i + 4 == cols - 1 ? 0xFFFF0000u : 0;
    }

    __device__ __forceinline__ Row left(const Row &row) const {
        const uint32_t before = __byte_perm(__shfl_up_sync(ALL_LANES, row.word[3], 1), row.word[3], 0x5432);
        return {{(row.word[0] & first) | (before & ~first), row.word[0], row.word[1], row.word[2]}};
    }

    __device__ __forceinline__ Row right(const Row &row) const {
        const uint32_t after = __byte_perm(row.word[0], __shfl_down_sync(ALL_LANES, row.word[0], 1), 0x5432);
        Row result = {{row.word[1], row.word[2], row.word[3], after}};
#pragma unroll
        for (int i = 0; i < 4; i++) result.word[i] = (row.word[i] & last.word[i]) | (result.word[i] & ~last.word[i]);
        return result;
    }
};

__device__ __forceinline__ Row blur(const Columns &columns, const Row &above, const Row &row, const Row &below) {
    Row sum, result;
#pragma unroll
    for (int i = 0; i < 4; i++) sum.word[i] = above.word[i] + row.word[i] + below.word[i];
    const Row left = columns.left(sum), right = columns.right(sum);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        // (n × 7282) >> 16 is n / 9 for every n up to 9 × 255.
        const uint32_t nine = left.word[i] + sum.word[i] + right.word[i];
        result.word[i] = __byte_perm((nine & 0xFFFF) * 7282, (nine >> 16) * 7282, 0x7632);
    }
    return result;
}

// Takes n + 1024 in each half, and returns |n|.
__device__ __forceinline__ uint32_t magnitude(uint32_t biased) {
    const uint32_t negative = ~biased >> 10 & EACH;
    return ((biased ^ negative * 1023) & 1023 * EACH) + negative;
}

// With a bias on each difference, no half borrows from the other.
__device__ __forceinline__ Row sobel(const Columns &columns, const Row &above, const Row &row, const Row &below) {
    Row sum, rise, result;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        sum.word[i] = above.word[i] + 2 * row.word[i] + below.word[i];
        rise.word[i] = below.word[i] + 256 * EACH - above.word[i];
    }
    const Row sum_left = columns.left(sum), sum_right = columns.right(sum);
    const Row rise_left = columns.left(rise), rise_right = columns.right(rise);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint32_t gx = sum_right.word[i] + 1024 * EACH - sum_left.word[i];
        const uint32_t gy = rise_left.word[i] + 2 * rise.word[i] + rise_right.word[i];
        result.word[i] = (magnitude(gx) + magnitude(gy)) >> 3 & 0xFF * EACH;
    }
    return result;
}

__device__ __forceinline__ void threshold(Row &row, uint32_t level) {
#pragma unroll
    for (int i = 0; i < 4; i++) row.word[i] = ((row.word[i] + (256 - level) * EACH) >> 8 & EACH) * 255;
}

__device__ __forceinline__ uint2 load_bytes(const uint8_t *pixels, int count) {
    uint64_t bytes = 0;
#pragma unroll
    for (int i = 0; i < SIDE; i++)
        if (i < count) bytes |= uint64_t{__ldg(pixels + i)} << 8 * i;
    return make_uint2(static_cast<uint32_t>(bytes), static_cast<uint32_t>(bytes >> 32));
}

__device__ __forceinline__ void store_bytes(uint8_t *pixels, int count, uint2 bytes) {
#pragma unroll
    for (int i = 0; i < SIDE; i++)
        if (i < count) pixels[i] = static_cast<uint8_t>((i < 4 ? bytes.x : bytes.y) >> 8 * (i % 4));
}

extern "C" __global__ void __launch_bounds__(THREADS) chain(const Arguments a) {
    __shared__ Row tops[WARPS][WARP], bottoms[WARPS][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const uint32_t strip = blockIdx.x / a.tiles_across, frame = strip / a.tiles_down;
    const int x = static_cast<int>(blockIdx.x % a.tiles_across) * INSIDE_COLS + (lane - 1) * SIDE;
    const int y = static_cast<int>(strip % a.tiles_down) * (TILE_ROWS - 2 * a.rim) - a.rim + warp * SIDE;
    const int64_t corner = (int64_t{frame} * a.rows + y) * a.cols + x;
    // Where the width is a multiple of 8, a thread's pixels in a row are one aligned vector.
    const bool aligned = a.cols % SIDE == 0;
    const auto offset = [&](int r) { return corner + int64_t{r} * a.cols; };
    const auto in_frame = [&](int r) { return x >= 0 && x < a.cols && y + r >= 0 && y + r < a.rows; };

    // No pixel of the frame ever reads one outside it, so those may hold anything.
    // In a loop of their own, a thread's vector loads are all in flight at once.
    uint2 loaded[SIDE] = {};
    if (aligned) {
#pragma unroll
        for (int r = 0; r < SIDE; r++)
            if (in_frame(r)) loaded[r] = __ldg(reinterpret_cast<const uint2 *>(a.in + offset(r)));
    } else {
#pragma unroll
        for (int r = 0; r < SIDE; r++)
            if (in_frame(r)) loaded[r] = load_bytes(a.in + offset(r), a.cols - x);
    }
    Row rows[SIDE];
#pragma unroll
    for (int r = 0; r < SIDE; r++) rows[r] = unpack(loaded[r]);

    const Columns columns(x, a.cols);
    for (uint64_t ops = a.ops, levels = a.levels; ops != 0; ops >>= 8, levels >>= 8) {
        const uint32_t op = ops & 0xFF;
        if (op == THRESHOLD) {
#pragma unroll
            for (int r = 0; r < SIDE; r++) threshold(rows[r], levels & 0xFF);
            continue;
        }
        tops[warp][lane] = rows[0];
        bottoms[warp][lane] = rows[SIDE - 1];
        __syncthreads();
        Row previous = bottoms[max(warp - 1, 0)][lane];
        const Row beneath = tops[min(warp + 1, WARPS - 1)][lane];
        __syncthreads();
#pragma unroll
        for (int r = 0; r < SIDE; r++) {
            const Row row = rows[r];
            Row above = previous, below = beneath;
            if (r + 1 < SIDE) below = rows[(r + 1) % SIDE];
            if (y + r == 0) above = row;
            if (y + r == a.rows - 1) below = row;
            rows[r] = op == BLUR ? blur(columns, above, row, below) : sobel(columns, above, row, below);
            previous = row;
        }
    }

    if (lane == 0 || lane == WARP - 1) return;
#pragma unroll
    for (int r = 0; r < SIDE; r++) {
        const int tile_row = warp * SIDE + r;
        if (tile_row < a.rim || tile_row >= TILE_ROWS - a.rim || !in_frame(r)) continue;
        if (aligned)
            *reinterpret_cast<uint2 *>(a.out + offset(r)) = pack(rows[r]);
        else
            store_bytes(a.out + offset(r), a.cols - x, pack(rows[r]));
    }
}
