#include "exec/passes.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/dcheck.h"
#include "column/key_table.h"

void hudic_passes_init(hudic_passes *passes, size_t count, hudic_passes_level level) {
    HUDIC_DCHECK(count > 0);
    count = HUDIC_MIN(count, HUDIC_MAX_PASSES);
    *passes =
        (hudic_passes){.width = (uint32_t)((HUDIC_BUCKETS + count - 1) / count), .level = level};
}

void hudic_passes_init_part(hudic_passes *passes, size_t count, uint32_t first, uint32_t end,
                            uint32_t units, bool of_halves) {
    uint32_t span = of_halves ? HUDIC_BUCKETS / 2 : HUDIC_BUCKETS, unit = span / units;
    hudic_passes_init(passes, of_halves ? 2 * count : count, HUDIC_PASSES_OF_PART);
    passes->end = first * unit;
    passes->tail = span - end * unit;
    if (!of_halves) return;
    passes->gap_first = end * unit;
    passes->gap_end = span + first * unit;
}

/* Where the current pass ends. What is left of a partition that overflowed keeps its width. */
static uint32_t end_of_partitions(const hudic_passes *passes) {
    const hudic_partition_costs *partitions = &passes->partitions;
    uint32_t width = HUDIC_BUCKETS / (uint32_t)partitions->count, first = passes->first;
    uint32_t half_end = first < HUDIC_BUCKETS / 2 ? HUDIC_BUCKETS / 2 : HUDIC_BUCKETS;
    size_t next = first / width + 1;
    if (first % width) return HUDIC_MIN(first + passes->width, (uint32_t)next * width);
    uint64_t cost = partitions->costs[next - 1];
    while (next * width < half_end && cost + partitions->costs[next] <= partitions->room)
        cost += partitions->costs[next++];
    size_t max_width = (HUDIC_BUCKETS + partitions->min_passes - 1) / partitions->min_passes;
    return (uint32_t)HUDIC_MIN(next * width, first + max_width);
}

void hudic_passes_start_next(hudic_passes *passes) {
    hudic_partition_costs *partitions = &passes->partitions;
    bool overflowed = passes->overflowed;
    if (overflowed && partitions->costs &&
        passes->end - passes->first > HUDIC_BUCKETS / partitions->count)
        partitions->room -= partitions->room / 3; /* the costs were too low */
    if (overflowed)
        passes->width = (passes->end - passes->first + 1) / 2;
    else
        passes->first = passes->end == passes->gap_first ? passes->gap_end : passes->end;
    passes->overflowed = false;
    uint32_t limit =
        passes->first < passes->gap_first ? passes->gap_first : HUDIC_BUCKETS - passes->tail;
    uint32_t end = partitions->costs && !overflowed ? end_of_partitions(passes)
                                                    : passes->first + passes->width;
    passes->end = HUDIC_MIN(end, limit);
    HUDIC_DCHECK(passes->first < passes->end);
}

void hudic_passes_rewind(hudic_passes *passes) {
    passes->end = passes->first;
    passes->overflowed = false;
}

void hudic_passes_follow(hudic_passes *passes, hudic_partition_costs partitions) {
    HUDIC_DCHECK(partitions.count >= 2 && !(partitions.count & (partitions.count - 1)));
    passes->partitions = partitions;
}

size_t hudic_passes_left(const hudic_passes *passes) {
    uint32_t left = HUDIC_BUCKETS - passes->tail - passes->first;
    if (passes->first < passes->gap_first) left -= passes->gap_end - passes->gap_first;
    return (left + passes->width - 1) / passes->width;
}

bool hudic_passes_can_narrow(const hudic_passes *passes) {
    return passes->end - passes->first > HUDIC_BUCKETS / HUDIC_MAX_PASSES;
}

bool hudic_passes_is_last(const hudic_passes *passes) {
    return passes->end == HUDIC_BUCKETS - passes->tail;
}

bool hudic_passes_is_only(const hudic_passes *passes) {
    return passes->first == 0 && passes->end == HUDIC_BUCKETS;
}

hudic_status hudic_passes_retry_if_over_budget(hudic_passes *passes, hudic_status status) {
    if ((status != HUDIC_MEMORY_LIMIT && status != HUDIC_TOO_LARGE) ||
        !hudic_passes_can_narrow(passes))
        return status;
    passes->overflowed = true;
    return HUDIC_OK;
}

void hudic_passes_row_numbers(const hudic_passes *passes, uint64_t total, uint64_t *first,
                              uint64_t *end) {
    *first = passes->first * total / HUDIC_BUCKETS;
    *end = passes->end * total / HUDIC_BUCKETS;
}

bool hudic_passes_within_half(const hudic_passes *passes, hudic_passes *out) {
    uint32_t start = passes->first < HUDIC_BUCKETS / 2 ? 0 : HUDIC_BUCKETS / 2;
    HUDIC_DCHECK(passes->end - start <= HUDIC_BUCKETS / 2);
    *out = (hudic_passes){.first = 2 * (passes->first - start),
                          .end = 2 * (passes->end - start),
                          .level = passes->level};
    return start > 0;
}

static uint32_t bucket_of_key(const hudic_passes *passes, hudic_bytes key) {
    uint64_t hash = passes->level == HUDIC_PASSES_OF_PART
                        ? XXH64(key.data ? key.data : (const void *)"", key.size, 0)
                        : hudic_key_hash(key);
    if (passes->level == HUDIC_PASSES_OUTER) hash *= UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(hash >> (64 - HUDIC_BUCKET_BITS));
}

void hudic_passes_key_buckets(const hudic_passes *passes, const hudic_column *keys,
                              uint32_t *buckets) {
    for (size_t row = 0; row < keys->length; row++)
        buckets[row] = bucket_of_key(passes, hudic_column_bytes(keys, row));
}

static bool has_key(const hudic_passes *passes, hudic_bytes key) {
    uint32_t bucket = bucket_of_key(passes, key);
    return bucket >= passes->first && bucket < passes->end;
}

void hudic_passes_mark_keys(const hudic_passes *passes, const hudic_column *keys, uint8_t *marks) {
    for (size_t row = 0; row < keys->length; row++)
        marks[row] &= has_key(passes, hudic_column_bytes(keys, row));
}

void hudic_passes_mark_keys_to_come(const hudic_passes *passes, const hudic_column *keys,
                                    uint8_t *marks) {
    if (!passes->first && !passes->tail && passes->gap_first == passes->gap_end) return;
    for (size_t row = 0; row < keys->length; row++)
        marks[row] &=
            hudic_passes_will_cover(passes, bucket_of_key(passes, hudic_column_bytes(keys, row)));
}

void hudic_passes_mark_row_numbers(const hudic_passes *passes, const uint64_t *numbers,
                                   size_t count, uint64_t total, uint8_t *marks) {
    uint64_t first, end;
    hudic_passes_row_numbers(passes, total, &first, &end);
    for (size_t row = 0; row < count; row++)
        marks[row] &= numbers[row] >= first && numbers[row] < end;
}

hudic_status hudic_passes_keep_keys(hudic_context *ctx, const hudic_passes *passes,
                                    hudic_column *keys, hudic_column *batch, hudic_error *err) {
    HUDIC_DCHECK(passes->first < passes->end);
    if (hudic_passes_is_only(passes)) return HUDIC_OK;
    size_t count = 0;
    uint32_t *rows = hudic_alloc(ctx, keys->length, sizeof *rows);
    if (!rows) return hudic_no_memory(ctx, err);
    for (size_t row = 0; row < keys->length; row++) {
        rows[count] = (uint32_t)row;
        count += has_key(passes, hudic_column_bytes(keys, row));
    }
    hudic_status status = HUDIC_OK;
    if (batch && count < keys->length) status = hudic_batch_keep(ctx, batch, rows, count, err);
    if (status == HUDIC_OK && count < keys->length)
        status = hudic_column_keep(ctx, keys, rows, count, err);
    hudic_free(rows);
    return status;
}
