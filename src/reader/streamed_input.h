/* Feeds a streaming merge: decodes the keys and the merger's columns of one pass over a slice. */
#ifndef HUDIC_READER_STREAMED_INPUT_H
#define HUDIC_READER_STREAMED_INPUT_H

#include <stdatomic.h>

#include "merge/stream_merge.h"
#include "reader/pass.h"

/* Start one zeroed. Each item of `item_rows` base rows is one base batch of the merge. */
typedef struct {
    const hudic_pass *pass;
    size_t item_rows;
    hudic_stream_merge *merge;
    struct hudic_loaded_block *loaded; /* for each block, from its loading until it is added */
    size_t log_records;                /* that have been added */
    atomic_bool most_records_lose;     /* of those added so far */
} hudic_streamed_input;

/* `out` must not move, and is released also after a failure. */
hudic_status hudic_streamed_input_start(const hudic_pass *pass, size_t item_rows,
                                        hudic_streamed_input *out, hudic_error *err);
void hudic_streamed_input_release(hudic_streamed_input *input);

/* Blocks are loaded in parallel, and added one at a time in log order. */
hudic_status hudic_streamed_input_load(hudic_streamed_input *input, hudic_decode_scratch *scratch,
                                       size_t block, hudic_error *err);
hudic_status hudic_streamed_input_add(hudic_streamed_input *input, size_t block, hudic_error *err);

/* Decodes the keys of a base item, and probes with them. */
hudic_status hudic_streamed_input_probe(hudic_streamed_input *input, hudic_row_cursor *base,
                                        hudic_decode_scratch *scratch, size_t item,
                                        hudic_error *err);

/* Decodes the merger's columns for the item's rows that matched, and applies them. */
hudic_status hudic_streamed_input_apply(hudic_streamed_input *input, hudic_row_cursor *base,
                                        hudic_decode_scratch *scratch, size_t item,
                                        hudic_error *err);

#endif
