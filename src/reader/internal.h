/* The inside of a reader, for the files of this folder and for inspect/. Only the functions that
 * hudic_reader_open() calls, and hudic_reader_keep_dictionaries(), may change it. */
#ifndef HUDIC_READER_INTERNAL_H
#define HUDIC_READER_INTERNAL_H

#include "column/calendar/calendar.h"
#include "merge/merge.h"
#include "reader/reader.h"

/* Parquet writers end a page after this many rows, so batches that divide it share no page. */
#define HUDIC_PAGE_ROWS 20000

/* Spark has a rebase option for each of these. */
typedef enum {
    HUDIC_REBASE_PARQUET,
    HUDIC_REBASE_INT96,
    HUDIC_REBASE_AVRO,
    HUDIC_REBASE_KINDS
} hudic_rebase_kind;

/* One of the conditions that a row must meet. */
typedef struct {
    const hudic_predicate *predicate; /* NULL for the commit-time range of an incremental query */
    const size_t *columns;            /* the reader columns that it tests */
    size_t column_count;
} hudic_conjunct;

struct hudic_reader {
    hudic_context *ctx;
    hudic_arena arena;
    hudic_plan *plan;
    hudic_options *options;
    hudic_avro_cache *avro_schemas;
    hudic_file_counts *file_counts;

    /* The "reader columns": those of the plan that the scan outputs, filters or merges by, in the
     * plan's order. Batches inside the reader have this schema, with values only in the columns
     * that the current phase needs. */
    hudic_field schema;
    size_t *plan_columns; /* for each reader column, its index in the plan's schema */
    hudic_field output;
    size_t *output_columns; /* for each output column, its reader column */
    /* Masks, with a byte for each reader column. */
    uint8_t *no_columns, *key_mask;
    uint8_t *filter_mask;        /* the conjuncts' columns */
    uint8_t *output_mask;        /* the output's columns, and the observer's */
    uint8_t *filter_output_mask; /* those, and the conjuncts' */
    uint8_t *merge_mask;         /* those, and the ones that the merger reads */
    uint8_t *dictionary_mask;    /* those that may be emitted as dictionaries; NULL: none */

    hudic_predicate *predicate; /* bound to the plan's schema; NULL without a filter */
    hudic_conjunct *conjuncts;  /* the commit-time range comes first */
    size_t conjunct_count;
    hudic_key_lookup lookup; /* of the filter */

    hudic_merge_config settings;
    hudic_merger *merger;  /* NULL if no slice has logs */
    hudic_path *key_paths; /* in `schema`: the record key, or else the key fields */
    size_t key_path_count;

    hudic_row_observer observer; /* without its `columns` */
    bool skips_delete_blocks, decodes_all, keeps_base_order;
    bool uses_positions, verifies_files;
    hudic_rebase_mode rebase_modes[HUDIC_REBASE_KINDS]; /* for files that name no calendar */
    uint64_t row_limit;

    size_t batch_rows, batch_bytes;      /* at most, and about */
    size_t min_passes, requested_passes; /* in force, and by the options */
    size_t max_passes;                   /* a merge that has more to go spills its logs */
    const char *spill_folder;            /* NULL: the system's for temporary files */
    size_t merge_bytes;                  /* what one slice's merge may hold */
    bool has_memory_limit;               /* if not, a pass that cannot be split may hold more */
    size_t threads, max_open_slices;
    hudic_context *page_budget; /* for what is cached between merging and output */

    hudic_store *store;                        /* the plan's, behind a prefetching store */
    hudic_store *bootstrap_store;              /* NULL if the plan has no skeleton */
    struct hudic_slice_prefetcher *prefetcher; /* opens the slices of its jobs */
    bool borrows_prefetcher;
    size_t readahead_bytes; /* what one cursor prefetches; 0 if the store is local */
};

/* Emits the output columns of `batch`, unless it is empty, and releases it either way. */
hudic_status hudic_reader_emit(const hudic_reader *reader, hudic_worker *worker,
                               hudic_column *batch, hudic_error *err);

#endif
