/* A file slice with its files open: the base file, the log blocks that apply, and how their rows
 * are matched. Only headers and footers have been read. */
#ifndef HUDIC_READER_SLICE_H
#define HUDIC_READER_SLICE_H

#include "reader/source/source.h"

/* What the merger is given as keys. */
typedef enum {
    HUDIC_MATCH_RECORD_KEY,
    HUDIC_MATCH_POSITION, /* the row of the base file, which every block knows */
    HUDIC_MATCH_NONE      /* each row gets a unique number, so none is merged with another */
} hudic_match_mode;

typedef struct {
    const hudic_reader *reader;
    hudic_slice_read read;
    /* The only record keys that are read: those of `read`, or else those of the filter. NULL means
     * all. With `read.keys` no conjunct stands behind it, so base rows are tested against it. */
    const hudic_key_table *lookup;
    hudic_arena arena;
    hudic_file **files;
    size_t file_count;

    hudic_row_source base;
    size_t base_rows;          /* 0 if there is no base file, or a lookup has ruled it out */
    hudic_key_zones key_zones; /* the base rows that a lookup has not ruled out */
    hudic_row_source *blocks;
    size_t block_count;
    size_t record_count; /* of the data blocks */
    hudic_match_mode match_mode;
    size_t held_bytes;    /* for its headers and footers */
    size_t cursor_excess; /* what its largest cursor needs beyond the share of all cursors */
    uint64_t reserved;    /* bytes of the slice prefetcher's budget */
    bool drops_logs; /* its fetched logs have to make room for the base file, so they go first */
} hudic_open_slice;

/* `out` must not move once it is read, and is closed also after a failure. */
hudic_status hudic_slice_open(const hudic_reader *reader, const hudic_slice_read *read,
                              hudic_decode_scratch *scratch, hudic_open_slice *out,
                              hudic_error *err);
void hudic_slice_close(hudic_open_slice *slice);

/* Sets to 0 the marks of those of `count` base rows from `first` on that a lookup has ruled out.
 * `marks` may be NULL. Returns whether any row is left. */
bool hudic_slice_mark_key_zones(const hudic_open_slice *slice, uint64_t first, size_t count,
                                uint8_t *marks);

/* The most that a cursor on one of `blocks` holds for the columns in `mask`. On a Parquet block
 * that is a page of each, as on a base file. */
size_t hudic_block_cursor_bytes(const hudic_row_source *blocks, size_t count, const uint8_t *mask);

/* How many rows of a source make a batch of the columns in `mask`. */
size_t hudic_batch_rows(const hudic_row_source *source, const uint8_t *mask);

/* Returns a stage with an item for every `rows` rows of the base file, sized for the columns in
 * `mask`. Its local state is a row cursor. The caller sets its `step`. */
hudic_stage hudic_base_stage(const hudic_open_slice *slice, size_t rows, const uint8_t *mask);

#endif
