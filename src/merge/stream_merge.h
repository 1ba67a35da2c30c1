/* The streaming merge: a hash join of a slice's log records (the build side) with its base rows
 * (the probe side). It sees only keys and the columns of hudic_merger_columns(), and says which
 * rows survive, so that the caller need never decode the others. It does no I/O and starts no
 * threads.
 *
 *   open -> add ... -> end_build -> probe ... -> end_probe -> apply_base ... -> finish
 *
 * If there is nothing to probe, finish may follow add. After a failure, only close may be called.
 * The caller numbers the log records in log order, and cuts the base file into batches. */
#ifndef HUDIC_MERGE_STREAM_MERGE_H
#define HUDIC_MERGE_STREAM_MERGE_H

#include "merge/merge.h"

typedef struct hudic_stream_merge hudic_stream_merge;

typedef struct {
    hudic_context *ctx;         /* for what the merge holds */
    hudic_context *scratch_ctx; /* for a call's temporary memory, and for assembled rows */
    size_t record_count;        /* record ids are less than this */
    size_t base_batch_count;
    /* No two base rows have one key, as is true of row positions. A batch may then be applied as
     * soon as it is probed. */
    bool base_keys_are_unique;
    /* A log record that replaces a base row takes that row's place in the result. Every such record
     * must then be held in memory. */
    bool keeps_base_order;
    /* The result lists the deletes that survive. Entries of delete blocks then need ids too. */
    bool keeps_deletes;
} hudic_stream_merge_config;

/* hudic_merger_streams() must hold for `merger`, which outlives the merge. */
hudic_status hudic_stream_merge_open(const hudic_merger *merger,
                                     const hudic_stream_merge_config *config,
                                     hudic_stream_merge **out, hudic_error *err);
void hudic_stream_merge_close(hudic_stream_merge *merge);

/* ---- Building ---- */

/* A batch of log records or of deletes. */
typedef struct {
    hudic_batch_kind kind;
    const hudic_column *keys; /* text or int64, and never null */
    const hudic_column *rows; /* only the columns of hudic_merger_columns() need exist */
    const uint8_t *flags;     /* HUDIC_ROW_ bits for each row; NULL: none */
    const uint8_t *present;   /* as in hudic_merge_batch; borrowed until the batch is added */
    /* Row `i` has the id `first_id + (offsets ? offsets[i] : i)`. `offsets` is retained. */
    uint32_t first_id;
    uint32_t *offsets;
} hudic_log_batch;

typedef struct hudic_prepared_batch hudic_prepared_batch;

/* Does the part of adding a batch that needs no order. Any thread, at any time before end_build. */
hudic_status hudic_stream_merge_prepare(const hudic_stream_merge *merge,
                                        const hudic_log_batch *batch, hudic_prepared_batch **out,
                                        hudic_error *err);
void hudic_prepared_batch_release(hudic_prepared_batch *batch);

/* One call at a time, in log order. */
hudic_status hudic_stream_merge_add(hudic_stream_merge *merge, const hudic_prepared_batch *batch,
                                    hudic_error *err);

/* The distinct keys that have been added; 0 under a rule that appends. */
size_t hudic_stream_merge_key_count(const hudic_stream_merge *merge);

/* Whether a base row could match anything that was added. */
bool hudic_stream_merge_needs_probe(const hudic_stream_merge *merge);
hudic_status hudic_stream_merge_end_build(hudic_stream_merge *merge, hudic_error *err);

/* ---- Probing. Many threads may call these at once, for different batches. ---- */

typedef struct {
    size_t index;       /* less than `base_batch_count` */
    uint32_t first_row; /* its position in the base file */
    /* Optional. Removes from the `*count` ascending `rows` those that must not match. */
    hudic_status (*filter)(void *state, uint32_t *rows, size_t *count, hudic_error *err);
    void *state;
} hudic_base_batch;

hudic_status hudic_stream_merge_probe(hudic_stream_merge *merge, const hudic_base_batch *batch,
                                      const hudic_column *keys, hudic_error *err);

/* Frees the key index. One thread, once every batch is probed. */
void hudic_stream_merge_end_probe(hudic_stream_merge *merge);

/* The rows of a base batch that are to be merged, ascending. Valid until the batch is applied. */
const uint32_t *hudic_stream_merge_matches(hudic_stream_merge *merge, size_t batch, size_t *count);

/* Merges those rows, of which `rows` has the columns of hudic_merger_columns(). A batch without
 * matches needs no call. */
hudic_status hudic_stream_merge_apply_base(hudic_stream_merge *merge, size_t batch,
                                           const hudic_column *rows, hudic_error *err);

/* ---- The result ---- */

/* A merged row is a row of the result that hudic_stream_merge_assemble() builds. It is known by an
 * opaque number. */
#define HUDIC_NO_MERGED_ROW UINT32_MAX

/* The rows of a base batch that do not stay as they are, ascending. */
typedef struct {
    const uint32_t *rows;
    const uint32_t *merged_rows; /* what takes each one's place, or HUDIC_NO_MERGED_ROW */
    size_t count, merged_count;
} hudic_base_edits;

/* A delete that no later or greater version undid. If a custom rule deleted a record on meeting its
 * base row, this is the version from the logs. */
typedef struct {
    uint32_t record;     /* the id of the delete entry or log record that has its key */
    uint32_t merged_row; /* has its ordering value, which a custom rule may have computed */
    uint8_t flags;       /* HUDIC_ROW_DELETE, and perhaps HUDIC_ROW_UNORDERED */
} hudic_surviving_delete;

/* The live rows are the base rows with their edits, the whole records, and the log-only rows. */
typedef struct {
    /* A bit for each id: the record is a row as it stands, with the columns that its batch has. */
    const uint64_t *whole_records;
    /* A bit for each id: a merged row needs the record. NULL: none does. */
    const uint64_t *needed_records;
    const uint32_t *log_only_rows; /* merged rows that take no base row's place */
    size_t log_only_count;
    const hudic_surviving_delete *deletes; /* only with `keeps_deletes` */
    size_t delete_count;
    /* Only with `keeps_deletes`, under a stored rule: the ids of deletes after which their key got
     * a live row again. That row must not meet any older one, so a log needs an unordered delete of
     * the key before it. */
    const uint32_t *restarts;
    size_t restart_count;
    /* Only with `keeps_deletes`: the ids of other deletes that a partial change replaced. In a log,
     * that change alone would be completed from the row that the delete was for. */
    const uint32_t *revivals;
    size_t revival_count;
} hudic_merge_result;

/* The merge is then immutable, and owns `*out`. */
hudic_status hudic_stream_merge_finish(hudic_stream_merge *merge, const hudic_merge_result **out,
                                       hudic_error *err);
hudic_base_edits hudic_stream_merge_base_edits(const hudic_stream_merge *merge, size_t batch);

/* Clears the byte of `columns` for each column in which one of these edits may change a base row.
 * A delete changes all. `is_logged` marks the columns that any log record has. */
void hudic_stream_merge_keep_unchanged(const hudic_stream_merge *merge, const uint32_t *merged_rows,
                                       size_t count, const uint8_t *is_logged, uint8_t *columns);

/* Those of the `needed_records` that have ids from `first_id` up to the next run's, in order. */
typedef struct {
    uint32_t first_id;
    hudic_column rows;      /* zeroed if there are none */
    const uint8_t *present; /* the columns that the records have; NULL: all */
} hudic_record_run;

typedef struct {
    const hudic_record_run *runs; /* by `first_id` */
    size_t run_count;
    /* For each row to build, a merged row, or HUDIC_NO_MERGED_ROW for a base row as it stands. */
    const uint32_t *merged_rows;
    size_t count;
    const hudic_column *base_rows; /* the base row of each; unused for log-only rows and deletes */
    const uint8_t *wanted;         /* the columns to build; NULL: all */
    /* Optional output, a byte for each column of each row: whether some version had the column.
     * Only rows that are made of partial updates alone lack any, and those values are null. */
    uint8_t *column_masks;
} hudic_assembly;

hudic_status hudic_stream_merge_assemble(const hudic_stream_merge *merge,
                                         const hudic_assembly *assembly, hudic_column *out,
                                         hudic_error *err);

/* Of the `count` ids from `first` on, lists those whose bit is set, as offsets from `first`.
 * Returns how many there are. */
size_t hudic_records_list(const uint64_t *records, uint32_t first, uint32_t count, uint32_t *rows);

#endif
