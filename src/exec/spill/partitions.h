/* Rows that are spilled once, in partitions, so that a pass reads only its own (exec/passes.h).
 *
 *   open -> add ... -> flush, for each writer -> list and read on any threads -> close
 *
 * 1. Writers share only the file, so each can have a thread of its own.
 * 2. A partition has the rows of the first writer in their order, then those of the second.
 * 3. A failure to spill is not the caller's failure, since its input can be read again. */
#ifndef HUDIC_EXEC_SPILL_PARTITIONS_H
#define HUDIC_EXEC_SPILL_PARTITIONS_H

#include "exec/passes.h"
#include "exec/spill/spill_buffer.h"

#define HUDIC_MAX_SPILL_WRITERS 16

typedef struct {
    hudic_context *ctx;
    const char *folder; /* NULL: the system's for temporary files */
    const hudic_field *schema;
    size_t count, writers;
    size_t memory; /* for the rows that the writers have not spilled yet */
    size_t chunk_rows, chunk_bytes;
} hudic_partitions_config;

/* A zeroed one is empty, and can be listed and closed. */
typedef struct {
    hudic_partitions_config config;
    hudic_spill_file *file;
    hudic_spill_buffer *buffers[HUDIC_MAX_SPILL_WRITERS];
} hudic_partitions;

/* How many partitions suit `bytes` of rows, which take `cost` in passes that may each take `room`,
 * if the writers hold `memory` of them. It is a power of two, from 2 to HUDIC_MAX_PASSES. */
size_t hudic_partitions_count_for(uint64_t bytes, uint64_t cost, size_t room, size_t memory);

/* Close `out` also after a failure. */
hudic_status hudic_partitions_open(const hudic_partitions_config *config, hudic_partitions *out,
                                   hudic_error *err);
void hudic_partitions_close(hudic_partitions *partitions);

/* Of a count that is a power of two. */
static inline uint32_t hudic_partition_of_bucket(const hudic_partitions *partitions,
                                                 uint32_t bucket) {
    return (uint32_t)(bucket * (uint64_t)partitions->config.count >> HUDIC_BUCKET_BITS);
}

/* Keeps the rows whose `marks`, unless NULL, are 1, and sorts them by partition. That saves a copy
 * for a caller that must drop rows anyway. For any thread. */
hudic_status hudic_partitions_sort(const hudic_partitions *partitions, hudic_spill_batch *rows,
                                   const uint8_t *marks, hudic_error *err);
/* Takes `rows`, also on failure. Their `groups` are their partitions. */
hudic_status hudic_partitions_add(hudic_partitions *partitions, size_t writer,
                                  hudic_spill_batch *rows, hudic_error *err);
/* Spills the rows that the writer still holds. */
hudic_status hudic_partitions_flush(hudic_partitions *partitions, size_t writer, hudic_error *err);

/* Whether `status` means only that there is no room to spill, in memory or on the disk. */
bool hudic_partitions_lack_room(const hudic_partitions *partitions, hudic_status status);

uint64_t hudic_partitions_row_count(const hudic_partitions *partitions);
/* Adds to `costs[i]`, for each partition, so much for each of its rows and bytes. */
void hudic_partitions_add_costs(const hudic_partitions *partitions, size_t per_row, size_t per_byte,
                                uint64_t *costs);

/* One batch, for hudic_spill_group_read(). */
typedef struct {
    const hudic_spill_group *group;
    size_t index;
} hudic_partition_chunk;

typedef struct {
    hudic_partition_chunk *items; /* free them, also after a failure */
    size_t count;
} hudic_chunk_list;

/* Lists in order the chunks of the partitions from `first` up to `end`, or of those that have some
 * bucket of the current pass. */
hudic_status hudic_partitions_list(const hudic_partitions *partitions, size_t first, size_t end,
                                   hudic_chunk_list *out, hudic_error *err);
hudic_status hudic_partitions_list_pass(const hudic_partitions *partitions,
                                        const hudic_passes *passes, hudic_chunk_list *out,
                                        hudic_error *err);

#endif
