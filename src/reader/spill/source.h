/* What the stages of spilling a slice's logs share: how they read the slice, and what they may use.
 * Each item of those stages is a writer of exec/spill/partitions.h. */
#ifndef HUDIC_READER_SPILL_SOURCE_H
#define HUDIC_READER_SPILL_SOURCE_H

#include "exec/spill/partitions.h"
#include "reader/keyed_batch.h"

typedef struct {
    const hudic_open_slice *slice;
    hudic_pass all; /* has every key; it overflows to stop the writers */
    size_t room;    /* what a pass may hold */
    /* Lacks `schema` and `count`. */
    hudic_partitions_config config;
    /* Writer `i` reads the blocks from `first_blocks[i]` up to the next writer's. */
    size_t first_blocks[HUDIC_MAX_SPILL_WRITERS + 1];
} hudic_spill_source;

void hudic_spill_source_init(const hudic_open_slice *slice, hudic_spill_source *out);

/* Gives `take` the batches of a writer's blocks, in order. */
hudic_status hudic_spill_source_read(const hudic_spill_source *source, size_t writer,
                                     hudic_decode_scratch *scratch, const uint8_t *mask,
                                     hudic_keyed_batch_consumer take, void *state,
                                     hudic_error *err);

/* About how many records and deletes the logs have. */
uint64_t hudic_spill_source_versions(const hudic_spill_source *source);

/* The number of a batch's row within its file or block. */
static inline uint32_t hudic_keyed_batch_row(const hudic_keyed_batch *keyed, size_t i) {
    return (uint32_t)keyed->first + (keyed->picked ? keyed->picked[i] : (uint32_t)i);
}

#endif
