// Restores packed frames on the GPU. pack.go has the format, and Unpack there is this file's twin.

#include <stdint.h>

constexpr int WARP = 32, THREADS = 256, BLOCK_PIXELS = 4096, TURNS = BLOCK_PIXELS / THREADS;
constexpr uint32_t ESCAPE = 255, RAW_BLOCK = 1u << 31;

// Mirrors Arguments in gpu.go.
struct Arguments {
    const uint32_t *table;
    const uint8_t *codes;
    const uint16_t *tail, *lowest;
    uint16_t *frames;
    int32_t count, pixels, stride;  // of the frames
};

// A block of threads restores a block of pixels, of which each warp has a run.
extern "C" __global__ void __launch_bounds__(THREADS) unpack(Arguments a) {
    __shared__ int warp_escapes[THREADS / WARP];
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, own = warp * TURNS * WARP + lane;
    const size_t frame = blockIdx.x % a.count;
    const int first = blockIdx.x / a.count * BLOCK_PIXELS, count = min(BLOCK_PIXELS, a.pixels - first);
    const uint32_t entry = a.table[blockIdx.x];
    const uint8_t *codes = a.codes + frame * a.stride + first;
    const uint16_t *tail = a.tail + (entry & ~RAW_BLOCK);
    uint16_t *out = a.frames + frame * a.pixels + first;

    if (entry & RAW_BLOCK) {
        for (int i = threadIdx.x; i < count; i += THREADS) out[i] = i < count / 2 ? ((const uint16_t *)codes)[i] : tail[i - count / 2];
        return;
    }
    uint32_t code[TURNS], value[TURNS], escapes[TURNS];
#pragma unroll
    for (int k = 0; k < TURNS; k++) {
        const int i = own + k * WARP;
        code[k] = i < count ? codes[i] : 0, value[k] = i < count ? a.lowest[first + i] : 0;
    }
    int rank = 0;
#pragma unroll
    for (int k = 0; k < TURNS; k++) rank += __popc(escapes[k] = __ballot_sync(0xFFFFFFFFu, code[k] == ESCAPE));
    if (lane == 0) warp_escapes[warp] = rank;
    __syncthreads();
    rank = 0;
    for (int before = 0; before < warp; before++) rank += warp_escapes[before];
#pragma unroll
    for (int k = 0; k < TURNS; k++) {
        value[k] = code[k] == ESCAPE ? tail[rank + __popc(escapes[k] & ((1u << lane) - 1))] : value[k] + code[k];
        rank += __popc(escapes[k]);
    }
#pragma unroll
    for (int k = 0; k < TURNS; k++)
        if (own + k * WARP < count) out[own + k * WARP] = value[k];
}
