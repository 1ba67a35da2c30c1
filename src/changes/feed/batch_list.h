/* A list of batches that a later phase of the change feed needs. If it outgrows its limit, all its
 * batches are dropped, and that phase reads the files again. For one thread at a time. */
#ifndef HUDIC_CHANGES_FEED_BATCH_LIST_H
#define HUDIC_CHANGES_FEED_BATCH_LIST_H

#include "exec/spill/spill_file.h"

typedef struct {
    hudic_column batch;
    uint32_t *key_ids;         /* the diff table's, one for each row; may be NULL */
    hudic_spill_extent extent; /* unless it is empty, the batch is there, and `batch` is zeroed */
} hudic_listed_batch;

/* If that fails, the batch stays in memory. */
void hudic_listed_batch_move_to(hudic_listed_batch *item, hudic_spill_file *file);

/* A zeroed list is empty, and has dropped nothing. */
typedef struct {
    hudic_listed_batch *items;
    size_t count, bytes;
    bool is_dropped;
} hudic_batch_list;

/* Takes `item` and zeroes it, whether or not it is kept. */
void hudic_batch_list_add(hudic_context *ctx, hudic_batch_list *list, hudic_listed_batch *item,
                          size_t max_bytes);
void hudic_batch_list_drop(hudic_batch_list *list);
/* Leaves it zeroed. */
void hudic_batch_list_release(hudic_batch_list *list);

#endif
