/* How a scan divides its memory limit. memory_budget.c has the size of each share and the reason.
 *
 * A share is a ceiling, not a reservation. The shares add up to more than the limit, because no
 * scan fills them all at once, and the context enforces the limit itself.
 *
 * Two lower layers size themselves from the limit: the block cache of a remote store
 * (storage/prefetch/prefetch.c), and the idle pages that a context keeps (base/memory/context.c).
 */
#ifndef HUDIC_EXEC_MEMORY_BUDGET_H
#define HUDIC_EXEC_MEMORY_BUDGET_H

#include "base/memory/context.h"

typedef enum {
    HUDIC_SHARE_TASK_STATE,       /* the local state of all task ranges: pages, dictionaries */
    HUDIC_SHARE_OPEN_JOBS,        /* what jobs hold from start to end: headers and footers */
    HUDIC_SHARE_OUTPUT_QUEUE,     /* batches that the host has not taken yet */
    HUDIC_SHARE_BATCH,            /* one batch */
    HUDIC_SHARE_MERGES,           /* the merges of all open slices */
    HUDIC_SHARE_REWRITES,         /* the same, for slices that are rewritten as base files */
    HUDIC_SHARE_PAGE_CACHE,       /* pages that are decoded once to merge and again to emit */
    HUDIC_SHARE_COMPOUND_JOBS,    /* what all open compound jobs hold for each key */
    HUDIC_SHARE_SMALL_SUBJOB,     /* the rows of a subjob that runs in a single step */
    HUDIC_SHARE_FEED_FILES,       /* the bytes of files that both snapshots of a change feed have */
    HUDIC_SHARE_DEFERRED_INSERTS, /* inserts that a change feed holds until its deletes are out */
    HUDIC_SHARE_WRITE_STATS,      /* those of a table's commits that are not spilled */
    HUDIC_SHARE_HELD_INPUT,       /* the rows of a write's input that are not spilled */
    HUDIC_SHARE_INPUT_PAGES,      /* the current page of each column of an input file */
    HUDIC_SHARE_INDEX_RECORDS,    /* new records of one index of the metadata table, unsorted */
    HUDIC_SHARE_WRITE_PIECES,     /* the rows that an upsert merges and looks up at once */
    HUDIC_SHARE_ROW_GROUP         /* the row group that a Parquet writer is filling */
} hudic_memory_share;

/* The bytes of a share, at least 1. SIZE_MAX if neither a limit nor a cap bounds it. */
size_t hudic_memory_budget(const hudic_context *ctx, hudic_memory_share share);

typedef struct {
    size_t max_open_jobs;
    size_t job_bytes;
} hudic_job_budget;

/* Divides a share among as many jobs of `largest_job` bytes as fit in it, from 1 to `threads`.
 * Large jobs so run one at a time, with all threads on each, since two would need twice the passes.
 * `largest_job` is UINT64_MAX if it is not known. Without a limit, the share is of half the
 * machine's memory, so that a job which outgrows it spills before the process is killed. */
hudic_job_budget hudic_memory_budget_for_jobs(const hudic_context *ctx, hudic_memory_share share,
                                              uint64_t largest_job, size_t threads);

/* What a job with `job_bytes` may spend on one list of rows that it could also read again. */
size_t hudic_memory_budget_for_kept_rows(size_t job_bytes);

/* What such a job holds of the rows that it is spilling. */
size_t hudic_memory_budget_for_spilling(size_t job_bytes);

/* How many of `threads` the limit has room for, at least 1. */
size_t hudic_memory_budget_threads(const hudic_context *ctx, uint64_t threads);

typedef struct {
    size_t reserved; /* of the runtime's limit, while the scan runs */
    size_t planned;  /* what its shares are fractions of */
} hudic_scan_budget;

/* For a scan of `work` stored bytes under a runtime. `own_limit` is SIZE_MAX if it has none. */
hudic_scan_budget hudic_memory_budget_for_scan(size_t runtime_limit, size_t own_limit,
                                               uint64_t work);

#endif
