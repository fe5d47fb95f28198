// The twin of round.go. Each function is one thread's work on one entry of a list.
#pragma once

#include "../photonfit/kernels.cuh"
#include "frame.cuh"

__device__ int middle(int a, float in_a, int b, float in_b) { return (a + b + ((a + b) & 1 && in_a + in_b >= 1)) >> 1; }

__device__ int partner_for(const Frame &f, int i, const Photon &p) {
    int partner = NONE;
    float nearest = FIT_REACH;
    if (p.settled == MOST_PARTNERS) return NONE;
    f.around<REACH>(p.column, p.row, [&](int k, const Place &q, int column, int row) {
        const float d = distance(p, q, column, row);
        if (k != i && d < nearest && !(p.settled > 0 && p.partners[0] == k) && !(p.settled > 1 && p.partners[1] == k)) partner = k, nearest = d;
    });
    return partner;
}

__device__ void propose(const Arguments &a, int i, int round) {
    const Frame f = frame_of(a, i);
    Photon &stored = a.photons[i], p = stored;
    stored.awake = 0;
    if (p.gone || p.tasks >= MOST_TASKS || f.work() > a.most_work) return;
    if (p.disturbed) stored.settled = p.settled = 0, stored.tried = p.tried = false, stored.stale = p.stale = true, stored.disturbed = false;
    const bool splits = p.doubtful && !p.tried;
    if (round > LEAST_ROUNDS && (uint64_t)f.tally(AWAKE + round % 2) * FEW_AWAKE < f.tally(BORN) && !splits) return;

    const int partner = !splits || p.tasks == 0 ? partner_for(f, i, p) : NONE;
    int column = p.column, row = p.row;
    if (partner != NONE) {
        const Photon &q = a.photons[partner];
        column = middle(p.column, p.place.x, q.column, q.place.x), row = middle(p.row, p.place.y, q.row, q.place.y);
    } else if (!splits && !p.stale) {
        return;
    }
    column = min(max(column, 0), a.cols - 1), row = min(max(row, 0), a.rows - 1);
    uint32_t behind = 0;
    for (int next = p.place.next; next != NONE; next = a.photons[next].place.next) behind++;
    const uint32_t priority = (splits && partner == NONE ? SPLIT_PRIORITY : 0) | (((p.row & 7) << 3 | p.column & 7) * 27 + round * 37 & 63) << 8 | behind + 1;
    stored.proposal = priority << 4 | (row - p.row + 1) << 2 | column - p.column + 1;
    a.proposals[append(&a.lengths->proposals[round % 2])] = {{i, partner}, column, row};
}

__device__ void judge(const Arguments &a, const Proposal t, int round) {
    const Frame f = frame_of(a, t.photons[0]);
    const uint32_t priority = a.photons[t.photons[0]].proposal >> 4;
    bool wins = true;
    f.around<TO_MIDDLE + 1>(t.column, t.row, [&](int k, const Place &, int column, int row) {
        const uint32_t other = a.photons[k].proposal;
        wins &= !(other >> 4 > priority && abs(column + (int)(other & 3) - 1 - t.column) <= 2 && abs(row + (int)(other >> 2 & 3) - 1 - t.row) <= 2);
    });
    if (wins) a.tasks[append(&a.lengths->tasks[round % 2])].proposal = t;
}

__device__ void fit(const Arguments &a, Task &task, int round) {
    const Proposal t = task.proposal;
    const Frame f = frame_of(a, t.photons[0]);
    const int left = t.column - TO_MIDDLE, top = t.row - TO_MIDDLE, had = 1 + (t.photons[1] != NONE);
    float pair[PAIR_WORDS] = {}, was[2][2];
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++) pair[i] = f.read(left + i % SIDE, top + i / SIDE);
#pragma unroll
    for (int k = 0; k < 2; k++) {
        if (k == had) break;
        Photon &p = a.photons[t.photons[k]];
        pair[PAIR_PHOTONS + 3 * k] = was[k][0] = (float)(p.column - left) + p.place.x;
        pair[PAIR_PHOTONS + 3 * k + 1] = was[k][1] = (float)(p.row - top) + p.place.y;
        pair[PAIR_PHOTONS + 3 * k + 2] = p.place.energy, p.round = round;
    }
    uint64_t others = 0;
    f.around<TO_MIDDLE + 1>(t.column, t.row, [&](int k, const Place &q, int column, int row) {
        if (k == t.photons[0] || k == t.photons[1]) return;
        others |= 1ull << 8 * (row - top + 1) + column - left + 1;
        add_charge<SIDE>(pair + PAIR_OTHERS, left, top, q, column, row, q.energy, a.model);
    });
    pair[PAIR_HAD] = had, pair[PAIR_MOST] = f.tally(BORN) >= a.most_photons ? had : 2;

    fitPair(pair, words_of(a.model));
    if (pair[PAIR_AGAIN] != 0) refitPair(pair, words_of(a.model));

    const int count = pair[PAIR_COUNT];
    bool changed[2], touches[2] = {};
#pragma unroll
    for (int k = 0; k < 2; k++) {
        const float *is = pair + PAIR_PHOTONS + 3 * k;
        changed[k] = k < had && k < count ? pair[PAIR_GAIN] > STILL_GAIN && farther(is[0] - was[k][0], is[1] - was[k][1]) > STILL_DISTANCE : k < had || k < count;
        task.answer[k][0] = is[0], task.answer[k][1] = is[1], task.answer[k][2] = is[2], task.doubtful[k] = pair[PAIR_DOUBTFUL + k] != 0;
    }
    f.each(others, left - 1, top - 1, [&](int i, const Place &q, int column, int row) {
        if (i == t.photons[0] || i == t.photons[1]) return;
        const float x = (float)(column - left) + q.x, y = (float)(row - top) + q.y;
        bool disturbed = false;
#pragma unroll
        for (int k = 0; k < 2; k++) {
            const bool near = farther(x - pair[PAIR_PHOTONS + 3 * k], y - pair[PAIR_PHOTONS + 3 * k + 1]) < FIT_REACH;
            touches[k] |= near;
            disturbed |= changed[k] && (k < count && near || k < had && farther(x - was[k][0], y - was[k][1]) < FIT_REACH);
        }
        if (disturbed) a.photons[i].disturbed = true, f.wake(i, round + 1);
    });
    task.count = count, task.touches[0] = touches[0], task.touches[1] = touches[1], task.disturbs = changed[0] || changed[1];
}

__device__ void retract(const Arguments &a, const Proposal t, int round) {
    Photon &p = a.photons[t.photons[0]];
    p.proposal = 0;
    if (p.round != round) frame_of(a, t.photons[0]).wake(t.photons[0], round + 1);
}

__device__ void replace(const Arguments &a, const Task task, int round) {
    const Proposal &t = task.proposal;
    const Frame f = frame_of(a, t.photons[0]);
    const bool was_alone = t.photons[1] == NONE;
    int photons[2] = {t.photons[0], t.photons[1]};
#pragma unroll
    for (int k = 0; k < 2; k++) {
        if (photons[k] != NONE) f.unlink(photons[k]), a.photons[photons[k]].gone = k >= task.count;
    }
    if (was_alone && task.count == 2) a.photons[photons[1] = f.index * a.room + atomicAdd(&f.tally(BORN), 1)] = {};
#pragma unroll
    for (int k = 0; k < 2; k++) {
        if (k == task.count) break;
        Photon &p = a.photons[photons[k]];
        const int x = task.answer[k][0], y = task.answer[k][1], column = t.column - TO_MIDDLE + x, row = t.row - TO_MIDDLE + y;
        int settled = task.disturbs ? 0 : p.settled;
        const bool tried = !task.disturbs && (p.tried || was_alone);
        if (task.count == 2 && settled < MOST_PARTNERS) p.partners[settled++] = photons[1 - k];
        p.column = column, p.row = row, p.place.x = task.answer[k][0] - x, p.place.y = task.answer[k][1] - y, p.place.energy = task.answer[k][2];
        p.settled = settled, p.tasks = min(p.tasks + 1, MOST_TASKS), p.doubtful = task.doubtful[k], p.tried = tried, p.stale = false;
        f.link(photons[k], column, row);
        if (task.touches[k] || task.doubtful[k] && !tried) f.wake(photons[k], round + 1);
    }
}
