/* Decodes the rows of a slice that survive its merge, straight into output batches. Base rows and
 * log records each go out in their own order. Only the log records that merged rows need are
 * buffered in memory. */
#ifndef HUDIC_READER_EMIT_H
#define HUDIC_READER_EMIT_H

#include "merge/stream_merge.h"
#include "reader/pass.h"

/* As many consecutive records of a data block or spilled chunk as make one batch. */
typedef struct {
    const hudic_row_source *block;
    const uint8_t *present; /* the columns that they all have, as in a source */
    uint32_t first_id, count;
} hudic_log_item;

/* A row group of the base file, of which only some columns are decoded. */
typedef struct {
    hudic_row_range rows;
    uint8_t *decoded_columns;
} hudic_copied_group;

/* For one slice, over all its passes. Start one zeroed. */
typedef struct {
    const hudic_open_slice *slice;
    size_t item_rows, base_items;
    hudic_row_range rows;    /* the base rows of the slice's part, or of the current pass */
    hudic_row_range *ranges; /* with a filter: the base rows that statistics do not rule out */
    size_t range_count;
    hudic_log_item *log_items;
    hudic_record_run *buffered; /* for each log item */
    size_t log_item_count;
    size_t min_log_batch_rows; /* how many records of the widest block make a batch */
    size_t log_cursor_bytes;   /* the most that a cursor on one of the blocks holds */
    /* For each base item, a bit for each row that an earlier pass dropped or emitted. */
    uint8_t **consumed_rows;
    hudic_copied_group *copied; /* ascending */
    size_t copied_count;

    /* The current pass. These are NULL if the slice has only a base file. */
    const hudic_pass *pass;
    const hudic_stream_merge *merge;
    const hudic_merge_result *result;
    const uint64_t *whole_records; /* those to emit, by the ids of the log items */
} hudic_emitter;

hudic_status hudic_emitter_open(const hudic_open_slice *slice, hudic_emitter *out,
                                hudic_error *err);
void hudic_emitter_close(hudic_emitter *emitter);

/* Finishes `merge`, and borrows it until the pass ends. */
hudic_status hudic_emitter_start_pass(hudic_emitter *emitter, const hudic_pass *pass,
                                      hudic_stream_merge *merge, hudic_error *err);
void hudic_emitter_end_pass(hudic_emitter *emitter);

/* Takes log records from these blocks or spilled chunks, in place of the earlier ones. It starts
 * with those of the slice. Nothing may be buffered yet. */
hudic_status hudic_emitter_use_blocks(hudic_emitter *emitter, const hudic_row_source *blocks,
                                      size_t count, hudic_error *err);

/* If the result has `needed_records`, every log item is buffered before anything is emitted. */
hudic_status hudic_emitter_buffer(hudic_emitter *emitter, hudic_decode_scratch *scratch,
                                  void **local_state, size_t log_item, hudic_error *err);

/* Returns the emit stage. The caller sets its `step`, which calls hudic_emitter_emit(). The items
 * are those of the base file, then the log items, then batches of log-only merged rows. */
hudic_stage hudic_emitter_stage(const hudic_emitter *emitter);
hudic_status hudic_emitter_emit(hudic_emitter *emitter, hudic_worker *worker, void **local_state,
                                size_t item, hudic_error *err);

#endif
