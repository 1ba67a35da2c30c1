/* The file group reader turns file slices into batches of merged, filtered rows. It corresponds to
 * Hudi's HoodieFileGroupReader, except that one reader serves all the slices of a scan.
 *
 * What those slices have in common is fixed by a hudic_reader_config when the reader is opened.
 * What differs between them is passed in a hudic_slice_read. An open reader does not change, so
 * threads share it. This is the only header of the folder that other layers include. */
#ifndef HUDIC_READER_READER_H
#define HUDIC_READER_READER_H

#include "column/key_table.h"
#include "exec/job.h"
#include "filter/predicate.h"
#include "format/hfile/hfile.h"
#include "format/log/log.h"
#include "format/parquet/parquet.h"
#include "plan/plan.h"
#include "reader/file_counts.h"
#include "storage/read_cache.h"
#include "table/keygen.h"

#define HUDIC_COMMIT_TIME "_hoodie_commit_time"

typedef struct hudic_reader hudic_reader;

/* ---- Opening ---- */

/* Sees each batch before it is emitted, on any thread. The batch has the plan's schema, and is sure
 * to have values only in the columns that `columns` marks. */
typedef struct {
    hudic_status (*observe)(void *state, const hudic_column *batch, hudic_error *err);
    void *state;
    const uint8_t *columns; /* a byte for each column of the plan */
} hudic_row_observer;

/* The first three members are required, and zero is the default of the others. The reader keeps
 * what it needs of these, but for `observer.state` and `shares_prefetching_with`, which must
 * outlive it. */
typedef struct {
    const hudic_plan *plan;
    const hudic_options *options; /* the plan's, with the query's on top */
    size_t threads;               /* how many will run its jobs */

    const char *const *columns; /* the names of the output columns; NULL means all */
    size_t column_count;
    const hudic_filter *filter;
    /* The key columns, in the plan's schema. Required if a slice read has `keys`: otherwise the
     * reader finds them only if it has logs to merge. */
    const hudic_key_columns *key_columns;
    hudic_row_observer observer;

    size_t merge_bytes; /* what one slice's merge may hold; 0 takes a share of the memory limit */
    size_t min_passes;  /* 0 takes it from the options */
    bool reads_other_slices; /* than the plan's, so it must be ready to merge logs */
    bool skips_delete_blocks;
    bool decodes_all; /* decode even the columns whose value the partition path gives */
    /* The items of the stages that emit have the base file's rows in its order, each merged in its
     * place, and then the new keys. It takes no filter, and no slice read may have `keys`. */
    bool keeps_base_order;

    /* The plan's slices will be read in about their order, with nothing else set in their
     * hudic_slice_read, so those of a remote table can be opened ahead. */
    bool reads_all_slices;
    /* Another reader of the same scan, whose prefetch budget and file counts this one uses. */
    const hudic_reader *shares_prefetching_with;
} hudic_reader_config;

hudic_status hudic_reader_open(hudic_context *ctx, const hudic_reader_config *config,
                               hudic_reader **out, hudic_error *err);
void hudic_reader_close(hudic_reader *reader);

/* Lets the output columns that are dictionaries in `output` be emitted so, where the rows of a
 * batch are stored so. Call it before any job starts, on a reader without an observer. */
hudic_status hudic_reader_keep_dictionaries(hudic_reader *reader, const hudic_field *output,
                                            hudic_error *err);

/* What a reader has worked out from its configuration. The pointers last as long as it does. */
typedef struct {
    const hudic_plan *plan;
    const hudic_field *output; /* the schema of the batches that its jobs emit */
    size_t batch_rows;         /* at most */
    size_t batch_bytes;        /* about */
    size_t max_open_slices;    /* how many of its jobs fit in memory at once */
    size_t requested_passes;   /* the fewest that the options ask for */
    size_t max_passes;         /* work that has more to go spills its input */
    const char *spill_folder;  /* NULL: the system's for temporary files */
    bool appends;              /* the rule keeps every record, so keys can repeat */
    /* A delete is sure to have the key that the reader gives its row. If not, it may still reach
     * the row by its position. */
    bool keys_match_writer;

    /* For callers that decode other log files of the same table. */
    hudic_store *store;
    hudic_avro_cache *avro_schemas;
    hudic_file_counts *file_counts;
    bool verifies_files;
} hudic_reader_info;

hudic_reader_info hudic_reader_get_info(const hudic_reader *reader);

/* Finds the indexes in the plan's schema of the columns that such a reader would output. */
hudic_status hudic_reader_resolve_columns(hudic_arena *arena, const hudic_reader_config *config,
                                          size_t **columns, size_t *count, hudic_error *err);

/* ---- Reading a slice ---- */

/* What a slice holds, and what its logs do to its base rows. */
typedef struct {
    uint64_t base_rows, log_records, log_blocks; /* known after the job's first advance */
    uint64_t max_rows;                           /* of the result; known before it is emitted */
    uint64_t updates, deletes;                   /* known at its end */
    /* The base file or an option names a calendar, so dates are proleptic and not merely as stored.
     */
    bool knows_calendar;
} hudic_slice_counts;

/* Is offered the flat columns of a row group of the base file whose values the result has as they
 * are stored, row for row. `columns` has a byte for each column of the file, and it clears those
 * that it does not take. The row group then comes in batches of its own, in which the others are
 * zeroed. Offers come in order, before any row, and only from a merge that streams in one pass. */
typedef struct {
    hudic_status (*take)(void *state, const hudic_parquet *parquet, size_t group, uint8_t *columns,
                         hudic_error *err);
    void *state;
} hudic_chunk_taker;

/* Only `slice` is required. The struct is copied, but what it points to must outlast the read. */
typedef struct {
    const hudic_slice *slice;
    const hudic_instant_set *instants; /* whose log blocks apply; NULL means the plan's */
    const hudic_key_table *keys;       /* only rows with these record keys are read */
    /* The same keys as a column, if the caller has one. A base file is then skipped if its key
     * range or Bloom filter rules them out. */
    const hudic_column *key_list;
    const hudic_hfile_lookup *hfile_lookup; /* the cells to read; required for HFiles */
    hudic_slice_counts *counts;             /* filled under `keeps_base_order`; start it zeroed */
    hudic_chunk_taker chunk_taker;          /* only under `keeps_base_order` */
    hudic_read_cache *cache;                /* for files that another read of the caller has too */
} hudic_slice_read;

/* Makes the job that reads a slice. Nothing is read before the job first advances. */
hudic_status hudic_reader_start(const hudic_reader *reader, const hudic_slice_read *read,
                                hudic_job **out, hudic_error *err);
/* Opens the files of such a job before it is run, and estimates the size of its rows. */
hudic_status hudic_reader_estimate_bytes(hudic_job *self, hudic_worker *worker, uint64_t *bytes,
                                         hudic_error *err);

/* Puts a file of the plan, and `block` unless it is NULL, in front of a failure's message. */
hudic_status hudic_reader_add_error_context(const hudic_reader *reader, const char *path,
                                            const hudic_log_block *block, hudic_status status,
                                            hudic_error *err);

/* ---- Questions about a slice ----
 * They are answered on the caller's thread and in one pass, so `min_passes` must be 1. */

/* It may change `keys`. */
typedef hudic_status (*hudic_key_consumer)(void *state, hudic_column *keys, hudic_error *err);

/* Gives `consume` the record keys that the logs of two reads may treat differently: those of every
 * block after the ones that both begin with. `*differ` says whether there is such a block. */
hudic_status hudic_reader_diff_log_keys(const hudic_reader *reader, const hudic_slice_read *older,
                                        const hudic_slice_read *newer,
                                        hudic_decode_scratch *scratch, hudic_key_consumer consume,
                                        void *state, bool *differ, hudic_error *err);

/* The base rows and the log records, so at least as many as the slice's rows. */
hudic_status hudic_reader_count_records(const hudic_reader *reader, const hudic_slice_read *read,
                                        hudic_decode_scratch *scratch, uint64_t *count,
                                        hudic_error *err);

/* Sets `*found` if `test` holds for the stored schema of the base file, or of a data block. */
hudic_status
hudic_reader_any_stored_schema(const hudic_reader *reader, const hudic_slice_read *read,
                               hudic_decode_scratch *scratch,
                               bool (*test)(const void *state, const hudic_field *stored),
                               const void *state, bool *found, hudic_error *err);

/* Merged rows, and the record key of each. */
typedef struct {
    hudic_column rows, keys;
} hudic_keyed_rows;

/* Merges the logs of a slice without a base file into the rows of `base`, in memory. The reader
 * must output all the plan's columns. Release `out`, also after a failure. */
hudic_status hudic_reader_replay_logs(const hudic_reader *reader, const hudic_slice_read *logs,
                                      const hudic_keyed_rows *base, size_t base_count,
                                      hudic_decode_scratch *scratch, hudic_column *out,
                                      hudic_error *err);

/* ---- Key lookups ---- */

/* The record keys of all the rows that can pass a filter. */
typedef struct {
    hudic_key_table *table; /* of `keys`; NULL if the filter does not list its keys */
    hudic_column keys;
    /* Consecutive entries of `keys` for each key in the filter: 2 if it may be stored as
     * `field:value` or as `value`, and otherwise 1. */
    size_t encodings;
} hudic_key_lookup;

/* `predicate` is bound to the plan's schema. Release `out`, also after a failure. */
hudic_status hudic_key_lookup_of_filter(hudic_context *ctx, const hudic_plan *plan,
                                        const hudic_options *options,
                                        const hudic_predicate *predicate, hudic_key_lookup *out,
                                        hudic_error *err);
void hudic_key_lookup_release(hudic_key_lookup *lookup);

#endif
