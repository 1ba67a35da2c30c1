/* The pass in which a slice is being merged: which of its keys, and the memory that they get.
 *
 * Passes go by ranges of base rows, and then take the new keys by hash. A position tells which pass
 * a log record is in, but a record key does not. So such a pass starts by selecting its keys
 * (key_selection.h), unless the logs are spilled (spill/log_spill.h). A merge by key that need not
 * keep the base file's order saves that work: until it spills, its passes go by hash alone.
 *
 * A part of a slice is merged in the same way. It has its share of the base rows, with the keys of
 * which they are the first, and the same share of the other keys by hash. So which part has a row
 * depends only on the files: not on the columns, the filter, the merger or the memory. */
#ifndef HUDIC_READER_PASS_H
#define HUDIC_READER_PASS_H

#include "exec/passes.h"
#include "reader/slice.h"

typedef struct {
    const hudic_open_slice *slice;
    hudic_passes range;    /* of key hashes or of positions, by the slice's match mode */
    hudic_context *budget; /* all that the pass holds is allocated here */
    bool goes_by_rows, is_spilled;

    /* The slice's log blocks, or the chunks that stand in for them, and the ids that they take. */
    const hudic_row_source *blocks;
    size_t block_count, record_count;
    uint64_t first_row, end_row; /* the base rows that take part */
    bool selects_keys;
    hudic_passes new_keys; /* the hashes to select among, if no base row takes part */
    /* Once the keys are selected: the candidates, and a byte for each that another pass has. */
    const hudic_key_table *candidates;
    const _Atomic uint8_t *is_excluded;
} hudic_pass;

/* What a pass may hold. */
size_t hudic_pass_room(const hudic_open_slice *slice);

/* The keys of a slice that is not matched by record key are numbers below this. */
static inline uint64_t hudic_pass_row_numbers(const hudic_open_slice *slice) {
    return slice->base.rows + (slice->match_mode == HUDIC_MATCH_NONE ? slice->record_count : 0);
}

/* `passes` is a first estimate. */
void hudic_pass_init(const hudic_open_slice *slice, size_t passes, hudic_pass *out);
void hudic_pass_release(hudic_pass *pass);

/* Starts the next pass, or, after an overflow, the first half of the same one. */
hudic_status hudic_pass_start(hudic_pass *pass, hudic_error *err);

/* Initializes and starts a pass for all keys, if the reader's `min_passes` is 1. */
hudic_status hudic_pass_start_only(const hudic_open_slice *slice, hudic_pass *out,
                                   hudic_error *err);

/* A pass that has all keys and the reader's own context. It is not released. */
void hudic_pass_for_spilling(const hudic_open_slice *slice, hudic_pass *out);

/* Cuts `*count` base rows from `*first` on to those that take part. Returns false if none does. */
bool hudic_pass_clip(const hudic_pass *pass, size_t *first, size_t *count);

/* Sets to 0 the marks of the keys that belong to other passes. */
hudic_status hudic_pass_mark(const hudic_pass *pass, hudic_batch_kind kind,
                             const hudic_column *keys, uint8_t *marks, hudic_error *err);

#endif
