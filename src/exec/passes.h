/* Splits work that holds something for each key into passes that fit in memory. The input never
 * changes, so each pass can read it again and keep only its own keys. If that would take too many
 * passes, the caller spills the input once, in partitions of the keys (spill/partitions.h).
 *
 * Keys are mapped to a fixed space of buckets, by hash or by row number. A pass is a range of it:
 *
 *   init -> start_next -> working --(done)--------> start_next: the following range
 *                                 --(overflowed)--> start_next: the first half of the same range
 *
 * 1. The passes that end without overflowing cover each bucket once, in order, or those of a part.
 * 2. A pass may overflow only while it has emitted nothing. The caller then drops all its state.
 * 3. Passes widen again only if they follow partitions. A pass that is 1/4096 of the space fails
 *    instead of overflowing.
 * 4. Between two calls of hudic_passes_start_next(), only `overflowed` changes, and only to true.
 *    All the other functions may be called on many threads at once. */
#ifndef HUDIC_EXEC_PASSES_H
#define HUDIC_EXEC_PASSES_H

#include <stdatomic.h>

#include "column/column.h"

#define HUDIC_BUCKET_BITS 20
#define HUDIC_BUCKETS ((uint32_t)1 << HUDIC_BUCKET_BITS)
#define HUDIC_MAX_PASSES 4096

/* An outer pass may run work that has inner passes of its own. The two levels hash keys
 * independently, or the keys of one outer pass would all fall in one inner pass. The passes of a
 * part have a hash that is the same in every process and release. */
typedef enum { HUDIC_PASSES_INNER, HUDIC_PASSES_OUTER, HUDIC_PASSES_OF_PART } hudic_passes_level;

/* A power of two of equal ranges of the buckets, and about the memory that each would take. */
typedef struct {
    const uint64_t *costs; /* borrowed; NULL: the passes follow no partitions */
    size_t count;
    uint64_t room;     /* for the costs of one pass */
    size_t min_passes; /* at least 1 */
} hudic_partition_costs;

typedef struct {
    atomic_bool overflowed; /* the pass will be retried, so its remaining work can be skipped */
    uint32_t first, end;    /* the buckets of the current pass; both are 0 before the first */
    uint32_t width;         /* of the following passes */
    hudic_passes_level level;
    uint32_t gap_first, gap_end, tail; /* other parts have these buckets, and the last `tail` */
    hudic_partition_costs partitions;
} hudic_passes;

/* `count` is a first estimate of the number of passes, and at least 1. */
void hudic_passes_init(hudic_passes *passes, size_t count, hudic_passes_level level);
/* Covers only the buckets from `first` up to `end` of `units`, which divides 65,536. With
 * `of_halves`, it covers that part of each half, for hudic_passes_within_half(). */
void hudic_passes_init_part(hudic_passes *passes, size_t count, uint32_t first, uint32_t end,
                            uint32_t units, bool of_halves);
void hudic_passes_start_next(hudic_passes *passes);

/* Takes back the current pass, which has emitted nothing, so that the next starts where it did. */
void hudic_passes_rewind(hudic_passes *passes);
/* Each later pass takes as many whole partitions as fit, within one half of the buckets. */
void hudic_passes_follow(hudic_passes *passes, hudic_partition_costs partitions);

/* How many passes are left at the width of the current one, which is among them. */
size_t hudic_passes_left(const hudic_passes *passes);
/* Whether the current pass may still overflow. */
bool hudic_passes_can_narrow(const hudic_passes *passes);
bool hudic_passes_is_last(const hudic_passes *passes);
/* Whether the current pass has all the keys. */
bool hudic_passes_is_only(const hudic_passes *passes);

/* If a narrower pass could avoid the failure `status`, sets `overflowed` and returns HUDIC_OK.
 * Otherwise returns `status`. */
hudic_status hudic_passes_retry_if_over_budget(hudic_passes *passes, hudic_status status);

/* The current pass has the row numbers from `*first` up to `*end`, of those below `total`. */
void hudic_passes_row_numbers(const hudic_passes *passes, uint64_t total, uint64_t *first,
                              uint64_t *end);

/* For work of two kinds, each of which takes half of the buckets. It needs a first estimate that is
 * a power of two, and a pass that is not the only one. Returns whether that pass is in the second
 * half, and sets `out` to the same part of the whole. */
bool hudic_passes_within_half(const hudic_passes *passes, hudic_passes *out);

void hudic_passes_key_buckets(const hudic_passes *passes, const hudic_column *keys,
                              uint32_t *buckets);

/* The bucket of a row number below `total`, as hudic_passes_row_numbers() has it. */
static inline uint32_t hudic_bucket_of_row(uint64_t number, uint64_t total) {
    return (uint32_t)(((number + 1) * HUDIC_BUCKETS - 1) / total);
}

/* Whether the current pass or a later one has the bucket. */
static inline bool hudic_passes_will_cover(const hudic_passes *passes, uint32_t bucket) {
    return bucket >= passes->first && bucket < HUDIC_BUCKETS - passes->tail &&
           (bucket < passes->gap_first || bucket >= passes->gap_end);
}

/* Each sets to 0 the marks of the rows that belong to other passes. Row numbers are below `total`.
 */
void hudic_passes_mark_keys(const hudic_passes *passes, const hudic_column *keys, uint8_t *marks);
void hudic_passes_mark_row_numbers(const hudic_passes *passes, const uint64_t *numbers,
                                   size_t count, uint64_t total, uint8_t *marks);

/* Sets to 0 the marks of the keys that neither the current pass nor a later one has. */
void hudic_passes_mark_keys_to_come(const hudic_passes *passes, const hudic_column *keys,
                                    uint8_t *marks);

/* Keeps the keys of the current pass, and the same rows of `batch` unless it is NULL. */
hudic_status hudic_passes_keep_keys(hudic_context *ctx, const hudic_passes *passes,
                                    hudic_column *keys, hudic_column *batch, hudic_error *err);

#endif
