/* Decodes all the rows of a pass into memory, as hudic_merge_inputs. It serves mergers that do not
 * stream, and the small merges of CDC queries and `why`. */
#ifndef HUDIC_READER_BUFFERED_INPUT_H
#define HUDIC_READER_BUFFERED_INPUT_H

#include "reader/keyed_batch.h"

/* Start one zeroed. */
typedef struct {
    const hudic_pass *pass;
    size_t item_rows, base_items;
    struct hudic_buffered_item *items; /* those of the base file, and then one for each block */
    size_t item_count;

    /* Set by hudic_buffered_input_finish(). */
    hudic_merge_inputs inputs;
    const hudic_keyed_batch **keyed_batches; /* what each batch of the inputs was read as */
    size_t log_records;
} hudic_buffered_input;

hudic_status hudic_buffered_input_start(const hudic_pass *pass, hudic_buffered_input *out,
                                        hudic_error *err);
void hudic_buffered_input_release(hudic_buffered_input *buffered);

/* Returns the stage that reads the input. The caller sets its `step`, which calls the following. */
hudic_stage hudic_buffered_input_stage(const hudic_buffered_input *buffered);
hudic_status hudic_buffered_input_read(hudic_buffered_input *buffered,
                                       hudic_decode_scratch *scratch, void **local_state,
                                       size_t item, hudic_error *err);
hudic_status hudic_buffered_input_finish(hudic_buffered_input *buffered, hudic_error *err);

/* Starts, reads and finishes on the caller's thread. `settled` go before the slice's own rows. */
hudic_status hudic_buffered_input_read_all(const hudic_pass *pass, const hudic_keyed_rows *settled,
                                           size_t settled_count, hudic_decode_scratch *scratch,
                                           hudic_buffered_input *out, hudic_error *err);

/* The memory that a merge takes for a row: so much, and so many times the row's size. */
typedef struct {
    size_t per_row, per_byte;
} hudic_row_cost;

/* The inputs and the result are in memory together. */
static inline hudic_row_cost hudic_buffered_row_cost(void) {
    return (hudic_row_cost){96, 2};
}

/* How many passes the slice is likely to need. */
size_t hudic_buffered_input_passes(const hudic_open_slice *slice);

#endif
