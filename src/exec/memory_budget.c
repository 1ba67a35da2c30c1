#include "exec/memory_budget.h"

#include "platform/system.h"

#define MIB ((size_t)1 << 20)

/* A share is the limit over its divisor, and no more than its cap. */
static const struct {
    size_t divisor, cap;
} shares[] = {
    /* Each thread that decodes needs its own, so this decides how many can work at once. */
    [HUDIC_SHARE_TASK_STATE] = {4, SIZE_MAX},
    /* It is what the others leave. A job that needs more runs alone, and its merge gets less. */
    [HUDIC_SHARE_OPEN_JOBS] = {8, SIZE_MAX},
    /* It only has to keep the threads busy while the host works on a batch. */
    [HUDIC_SHARE_OUTPUT_QUEUE] = {16, SIZE_MAX},
    /* Several exist at once: being decoded, being merged, queued and exported. */
    [HUDIC_SHARE_BATCH] = {32, SIZE_MAX},
    /* The largest share, because a merge that does not fit reads its logs again for each pass. */
    [HUDIC_SHARE_MERGES] = {2, SIZE_MAX},
    /* Without a limit, see REWRITE_BYTES. */
    [HUDIC_SHARE_REWRITES] = {2, SIZE_MAX},
    /* It only saves decompressing a page twice, or reading a log block twice. */
    [HUDIC_SHARE_PAGE_CACHE] = {16, 40 * MIB},
    /* Half of the merges' share. The merges of their subjobs get the other half. */
    [HUDIC_SHARE_COMPOUND_JOBS] = {4, SIZE_MAX},
    /* All of it may be queued at once. Above the cap it has enough rows to share among threads. */
    [HUDIC_SHARE_SMALL_SUBJOB] = {32, 32 * MIB},
    /* It only saves reading a file for each snapshot. */
    [HUDIC_SHARE_FEED_FILES] = {16, 256 * MIB},
    /* It only saves reading the new rows twice, and stays in use while other partitions run. */
    [HUDIC_SHARE_DEFERRED_INSERTS] = {16, 256 * MIB},
    /* They are held for as long as the table is open, and planning only passes over them. */
    [HUDIC_SHARE_WRITE_STATS] = {16, 16 * MIB},
    /* More would only save copying rows to a temporary file and back. */
    [HUDIC_SHARE_HELD_INPUT] = {4, 48 * MIB},
    /* It only saves decompressing a page twice. */
    [HUDIC_SHARE_INPUT_PAGES] = {6, 40 * MIB},
    /* More are sorted in runs, through a temporary file. Sorting takes as much again. */
    [HUDIC_SHARE_INDEX_RECORDS] = {32, 32 * MIB},
    /* Merging them takes as much again. Each further piece of a partition adds a log to its groups.
     */
    [HUDIC_SHARE_WRITE_PIECES] = {8, 40 * MIB},
    /* The writer's dictionaries take as much again, and the scan that feeds it needs the rest. */
    [HUDIC_SHARE_ROW_GROUP] = {8, 32 * MIB},
};

/* A job keeps up to three such lists, and most of its memory must be left for its keys. */
#define KEPT_ROWS_DIVISOR 8
#define KEPT_ROWS_CAP (128 * MIB)

/* A thread needs scratch for decompression, its task state and a batch. */
#define BYTES_PER_THREAD (12 * MIB)

/* Writes and their services keep to a few hundred megabytes by default, unless there are more
 * threads than that can keep busy. */
#define REWRITE_BYTES (128 * MIB)
#define REWRITE_BYTES_PER_THREAD (32 * MIB)

size_t hudic_memory_budget(const hudic_context *ctx, hudic_memory_share share) {
    size_t limit = hudic_context_limit(ctx);
    if (limit == SIZE_MAX) return shares[share].cap;
    return HUDIC_MIN(HUDIC_MAX(limit / shares[share].divisor, 1), shares[share].cap);
}

/* The other half of the machine is for the host, which may keep all that it is given. */
static size_t default_share(hudic_memory_share share, size_t threads) {
    size_t bytes = HUDIC_MIN(hudic_machine_memory(), SIZE_MAX) / 2 / shares[share].divisor;
    if (share != HUDIC_SHARE_REWRITES) return bytes;
    return HUDIC_MIN(bytes, HUDIC_MAX(REWRITE_BYTES, threads * REWRITE_BYTES_PER_THREAD));
}

hudic_job_budget hudic_memory_budget_for_jobs(const hudic_context *ctx, hudic_memory_share share,
                                              uint64_t largest_job, size_t threads) {
    size_t bytes = hudic_memory_budget(ctx, share);
    if (bytes == SIZE_MAX) {
        bytes = default_share(share, threads);
        if (largest_job == UINT64_MAX) largest_job = 0;
    }
    size_t jobs = HUDIC_MAX(HUDIC_MIN(bytes / HUDIC_MAX(largest_job, 1), threads), 1);
    return (hudic_job_budget){.max_open_jobs = jobs, .job_bytes = bytes / jobs + 1};
}

size_t hudic_memory_budget_for_kept_rows(size_t job_bytes) {
    return HUDIC_MIN(job_bytes / KEPT_ROWS_DIVISOR, KEPT_ROWS_CAP);
}

/* Writing them takes some more. Above the cap, extents are long enough. */
size_t hudic_memory_budget_for_spilling(size_t job_bytes) {
    return HUDIC_MIN(job_bytes / 2, 64 * MIB);
}

size_t hudic_memory_budget_threads(const hudic_context *ctx, uint64_t threads) {
    return HUDIC_MAX(HUDIC_MIN(threads, hudic_context_limit(ctx) / BYTES_PER_THREAD), 1);
}

/* A scan's need depends on page and row sizes, which are not known before it reads. So it reserves
 * generously: 8 times its files, but at most half of the limit, and at least 256 MiB or all there
 * is. It plans for half of that. The rest is for what it cannot plan, for tables and plans, and for
 * scans that could not wait. */
hudic_scan_budget hudic_memory_budget_for_scan(size_t runtime_limit, size_t own_limit,
                                               uint64_t work) {
    size_t half = runtime_limit / 2 + 1;
    if (own_limit < runtime_limit)
        return (hudic_scan_budget){own_limit, HUDIC_MIN(own_limit, half)};
    size_t wanted = HUDIC_MAX(HUDIC_MIN(work, runtime_limit / 16) * 8, (size_t)256 << 20);
    size_t reserved = HUDIC_MIN(wanted, runtime_limit);
    return (hudic_scan_budget){reserved, reserved / 2 + 1};
}
