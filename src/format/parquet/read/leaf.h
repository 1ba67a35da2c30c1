/* The reader of one leaf column. It finds the page that holds a row, and keeps it ready for
 * decoding. */
#ifndef HUDIC_FORMAT_PARQUET_READ_LEAF_H
#define HUDIC_FORMAT_PARQUET_READ_LEAF_H

#include "format/parquet/read/page.h"
#include "format/parquet/read/values.h"

typedef struct {
    uint64_t first_row, end_row; /* the rows that begin in it; both 0 if no page is loaded */
    uint64_t ready_row;          /* the end of those that have been decompressed */
    uint64_t next_offset;
    bool row_may_go_on; /* in the next page */
    size_t entries, size;
    uint64_t encoding;
    hudic_rle repetitions, definitions;
    hudic_bytes values;
} hudic_pq_page;

/* The answers of one test: a byte for each row of the dictionary, and then one for null. */
typedef struct hudic_pq_dictionary_filter {
    struct hudic_pq_dictionary_filter *next;
    const void *identity;
    uint8_t passes[];
} hudic_pq_dictionary_filter;

typedef struct {
    hudic_context *ctx;
    hudic_parquet *parquet;
    const hudic_pq_node *node;

    /* The current chunk. */
    const hudic_pq_group *group;
    hudic_pq_chunk *chunk;
    hudic_pq_page_location *locations; /* its offset index, or else the pages passed so far */
    size_t location_count;
    hudic_column dictionary; /* without a field until it is loaded */
    enum { HUDIC_PQ_UNCHECKED, HUDIC_PQ_VALID, HUDIC_PQ_INVALID } dictionary_text;
    hudic_pq_dictionary_filter *filters;

    /* Set while all the text of the current read is known to be UTF-8. */
    bool is_text_valid;

    /* The current page, as it starts. */
    hudic_pq_page page;
    hudic_buffer buffer;
    uint8_t *cached;
    int64_t bytes_saved; /* bytes not decompressed by stopping early, less those then decompressed
                            twice */

    /* How far decoding has come in it. */
    uint64_t row; /* the next to begin */
    size_t entries_left;
    hudic_rle repetitions, definitions;
    hudic_pq_values values;
} hudic_pq_leaf;

/* `leaf` must be zeroed. */
void hudic_pq_leaf_init(hudic_pq_leaf *leaf, hudic_context *ctx, hudic_parquet *parquet,
                        const hudic_pq_node *node);
void hudic_pq_leaf_release(hudic_pq_leaf *leaf);

static inline uint64_t hudic_pq_selected_row(const hudic_selection *selection, size_t index) {
    return selection->first + (selection->rows ? selection->rows[index] : index);
}

/* Makes the page in which the first wanted row begins the current one, with decoding not past that
 * row and `ready_row` beyond it. */
hudic_status hudic_pq_leaf_seek(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                const hudic_selection *wanted, hudic_error *err);
/* Moves to the next page, if the current one has `row_may_go_on`. */
hudic_status hudic_pq_leaf_next_page(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                     hudic_error *err);
/* Drops the current page, as must be done after any failure. */
void hudic_pq_leaf_drop_page(hudic_pq_leaf *leaf);

/* Whether the current page uses the dictionary, and all of that passes hudic_column_check(). */
bool hudic_pq_leaf_uses_valid_dictionary(hudic_pq_leaf *leaf);

static inline hudic_status hudic_pq_levels_decoded(bool ok, hudic_error *err) {
    if (ok) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_CORRUPT, "a page's levels are malformed or cut short");
}

#endif
