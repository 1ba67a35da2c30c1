/* Reading Apache Hudi tables into Arrow. write.h has writes and table services.
 *
 * Conventions: a function that can fail returns a status and describes the failure in `err`, which
 * may be NULL. What comes through an `out` parameter is the caller's, and is NULL after a failure.
 * What a getter returns is lent. Release functions accept NULL. Text is UTF-8. */
#ifndef HUDIC_H
#define HUDIC_H

#include <stddef.h>
#include <stdint.h>

#include "arrow_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HUDIC_VERSION "0.2.0"
#define HUDIC_API __attribute__((visibility("default")))

/** The version of the library that is running, which may be later than HUDIC_VERSION. */
HUDIC_API const char *hudic_version(void);

/* ---- Errors ---- */

/** The numbers never change. Later releases may add more. */
typedef enum hudic_status {
    HUDIC_OK = 0,
    HUDIC_INVALID = 1,          /**< A wrong call, option, column name or filter. */
    HUDIC_NOT_FOUND = 2,        /**< No table or file is there. */
    HUDIC_IO = 3,               /**< Storage or the output failed. */
    HUDIC_CORRUPT = 4,          /**< A file of the table is damaged or missing. */
    HUDIC_UNSUPPORTED = 5,      /**< The table uses something that hudic does not read. */
    HUDIC_NO_MEMORY = 6,        /**< The allocator failed. */
    HUDIC_MEMORY_LIMIT = 7,     /**< The work cannot be done within the memory limit. */
    HUDIC_CANCELLED = 8,        /**< The scan, or the thread's token, was cancelled. */
    HUDIC_UNKNOWN_RULE = 9,     /**< The table's payload class or merger id has no rule. */
    HUDIC_HISTORY_EXPIRED = 10, /**< The instant asked for is no longer retained. */
    HUDIC_TOO_LARGE = 11,       /**< One of the documented limits was passed. */
    HUDIC_DENIED = 12,          /**< Storage refused access. */
    HUDIC_PLUGIN = 13,          /**< A plug-in failed or broke its contract. */
    HUDIC_CONFLICT = 14         /**< Another writer is in the way. Nothing was committed. */
} hudic_status;

/** The layout never changes. `message` is valid UTF-8 without control characters. */
typedef struct hudic_error {
    int32_t status;
    char message[2044];
} hudic_error;

/** Messages name options by their keys. For a front end that has a name of its own for one, such
 * as a flag: puts `name` in place of `key` where the message advises on that option, and returns
 * how often it does. With a NULL `name` it only counts. The key "checkpoint" stands for the
 * checkpoint of hudic_table_changes(). `err` must be as a failed call left it. */
HUDIC_API size_t hudic_error_rename_option(hudic_error *err, const char *key, const char *name);

/** Frees text or bytes that the library handed out. */
HUDIC_API void hudic_free(void *memory);

/* ---- Options ---- */

/** A set of `key=value` strings; docs/options.md lists them. Functions copy what they keep. */
typedef struct hudic_options hudic_options;

HUDIC_API hudic_status hudic_options_create(hudic_options **out, hudic_error *err);
HUDIC_API void hudic_options_release(hudic_options *options);

/** Sets `key`, or unsets it if `value` is NULL. Spark's spellings are accepted. A misspelt key is
 * refused with a suggestion. A key that would choose other rows in Spark, Flink or Delta is
 * applied, or else refused by the query. Keys that are plainly another program's are kept and
 * ignored. */
HUDIC_API hudic_status hudic_options_set(hudic_options *options, const char *key, const char *value,
                                         hudic_error *err);

/** The value of `key`, or NULL. `options` may be NULL. */
HUDIC_API const char *hudic_options_get(const hudic_options *options, const char *key);

/** The name that all spellings of `key` stand for, which is static or points into `key`. NULL for a
 * setting of an object store, and for a key that hudic ignores. */
HUDIC_API const char *hudic_option_name(const char *key);

/** The host's allocator. It is called from any thread, until the last batch is released. */
typedef struct hudic_allocator {
    size_t struct_size;
    void *data;
    /** Returns memory aligned to 16 bytes, or NULL. */
    void *(*allocate)(void *data, size_t size);
    void (*deallocate)(void *data, void *memory, size_t size);
} hudic_allocator;

/** Makes tables, plans and scans that are given `options` allocate through `allocator`. */
HUDIC_API hudic_status hudic_options_set_allocator(hudic_options *options,
                                                   const hudic_allocator *allocator,
                                                   hudic_error *err);

/* ---- Runtimes ---- */

/** What many tables, plans and scans share: an allocator, a memory limit, the threads that fetch
 * files, and the connections and credentials of object stores. Safe to share between threads.
 * docs/c-api.md says when a scan waits for memory. */
typedef struct hudic_runtime hudic_runtime;

/** `options`, which may be NULL, give the allocator, `hudic.runtime.io.threads`, and as
 * `hoodie.read.scan.max.memory.size` the limit on all that uses the runtime. */
HUDIC_API hudic_status hudic_runtime_create(const hudic_options *options, hudic_runtime **out,
                                            hudic_error *err);
/** It lives on until the options, tables, plans and scans that use it have been released too. */
HUDIC_API void hudic_runtime_release(hudic_runtime *runtime);

/** Makes tables, plans and scans that are given `options` use `runtime`, and its allocator in place
 * of any other. NULL unsets it. */
HUDIC_API void hudic_options_set_runtime(hudic_options *options, hudic_runtime *runtime);

/** The bytes that count against the limit now, and the most that ever did. */
HUDIC_API uint64_t hudic_runtime_memory(const hudic_runtime *runtime);
HUDIC_API uint64_t hudic_runtime_peak_memory(const hudic_runtime *runtime);

/* ---- Cancelling calls ---- */

/** Cancels calls that open, plan, describe or explain. Scans have hudic_scan_cancel() instead. */
typedef struct hudic_cancel_token hudic_cancel_token;

HUDIC_API hudic_status hudic_cancel_token_create(hudic_cancel_token **out, hudic_error *err);
/** It must not be bound to another thread. */
HUDIC_API void hudic_cancel_token_release(hudic_cancel_token *token);

/** Makes the calls that this thread makes from now on obey `token`, or no token if it is NULL.
 * Returns the token that was bound before. One token may be bound to many threads. */
HUDIC_API hudic_cancel_token *hudic_cancel_token_bind(hudic_cancel_token *token);

/** Makes current and later calls that obey the token fail soon with HUDIC_CANCELLED, unless they
 * have nothing left to read. Tables and plans stay usable. For any thread, and for signal handlers.
 */
HUDIC_API void hudic_cancel_token_cancel(hudic_cancel_token *token);

/* ---- Filters ---- */

/** A condition on rows, in SQL's three-valued logic; docs/filters.md has the rules. It never
 * changes, so threads may share it. Names and types are checked when a query uses it. */
typedef struct hudic_filter hudic_filter;

/** Parses the text of a SQL WHERE clause. */
HUDIC_API hudic_status hudic_filter_parse(const char *sql, hudic_filter **out, hudic_error *err);
HUDIC_API void hudic_filter_release(hudic_filter *filter);

/** Builds a filter on a stack: push the operands, then apply their operator. What is pushed is
 * copied. The first failure is kept for hudic_filter_builder_finish(), and later calls do nothing,
 * so there is one status to check. */
typedef struct hudic_filter_builder hudic_filter_builder;

HUDIC_API hudic_status hudic_filter_builder_create(hudic_filter_builder **out, hudic_error *err);
HUDIC_API void hudic_filter_builder_release(hudic_filter_builder *builder);

/** Makes a filter of the one condition on the stack. Either way the builder is as new afterwards.
 */
HUDIC_API hudic_status hudic_filter_builder_finish(hudic_filter_builder *builder,
                                                   hudic_filter **out, hudic_error *err);

/** A column, or a member of a struct: `names` lead down from the table. */
HUDIC_API void hudic_filter_push_column(hudic_filter_builder *builder, const char *const *names,
                                        size_t count);
HUDIC_API void hudic_filter_push_null(hudic_filter_builder *builder);
HUDIC_API void hudic_filter_push_bool(hudic_filter_builder *builder, int value);
HUDIC_API void hudic_filter_push_integer(hudic_filter_builder *builder, int64_t value);
HUDIC_API void hudic_filter_push_double(hudic_filter_builder *builder, double value);
/** An exact number of any size, such as "-12.50" or "1E+30". */
HUDIC_API void hudic_filter_push_decimal(hudic_filter_builder *builder, const char *digits);
/** Like a quoted literal, text takes the type of the column that it is compared with. */
HUDIC_API void hudic_filter_push_text(hudic_filter_builder *builder, const char *text, size_t size);
HUDIC_API void hudic_filter_push_bytes(hudic_filter_builder *builder, const void *bytes,
                                       size_t size);
/** Days since 1970-01-01. */
HUDIC_API void hudic_filter_push_date(hudic_filter_builder *builder, int32_t days);
/** Microseconds since 1970-01-01 00:00: in UTC, or on the clock of a column that has no zone. */
HUDIC_API void hudic_filter_push_timestamp(hudic_filter_builder *builder, int64_t micros);
/** A whole filter, to be combined with others. */
HUDIC_API void hudic_filter_push_filter(hudic_filter_builder *builder, const hudic_filter *filter);

/** The numbers never change. A value is a column or a literal. A condition is the result of an
 * operator, or a boolean value. */
typedef enum hudic_filter_operator {
    HUDIC_FILTER_AND = 1,      /**< Any number of conditions; of none, it is true. */
    HUDIC_FILTER_OR = 2,       /**< Any number of conditions; of none, it is false. */
    HUDIC_FILTER_NOT = 3,      /**< One condition. */
    HUDIC_FILTER_EQ = 4,       /**< Two values, as for the next six. */
    HUDIC_FILTER_NE = 5,       /**< `!=` */
    HUDIC_FILTER_LT = 6,       /**< `<` */
    HUDIC_FILTER_LE = 7,       /**< `<=` */
    HUDIC_FILTER_GT = 8,       /**< `>` */
    HUDIC_FILTER_GE = 9,       /**< `>=` */
    HUDIC_FILTER_SAME = 10,    /**< `<=>`: never null, and true of two nulls. */
    HUDIC_FILTER_IS_NULL = 11, /**< One value. */
    HUDIC_FILTER_IN = 12,      /**< A value, then its list; with an empty list it is false. */
    HUDIC_FILTER_BETWEEN = 13, /**< A value, then the least and the greatest that pass. */
    HUDIC_FILTER_LIKE = 14     /**< A column, then a pattern whose escape is the backslash. */
} hudic_filter_operator;

/** Replaces the top `count` items, taken in the order in which they were pushed, with one. */
HUDIC_API void hudic_filter_apply(hudic_filter_builder *builder, hudic_filter_operator op,
                                  size_t count);

/* ---- Tables ---- */

/** A table, fixed at the timeline that it had when it was opened. Safe to share between threads. */
typedef struct hudic_table hudic_table;

/** Opens the table, or the plain Parquet file, at a path or URL. `options` may be NULL, and are the
 * defaults of every query of the table. */
HUDIC_API hudic_status hudic_table_open(const char *location, const hudic_options *options,
                                        hudic_table **out, hudic_error *err);
HUDIC_API void hudic_table_release(hudic_table *table);

/** The newest schema, meta columns included. */
HUDIC_API hudic_status hudic_table_schema(const hudic_table *table, struct ArrowSchema *out,
                                          hudic_error *err);

/** `hoodie.table.name`, or NULL if there is none. */
HUDIC_API const char *hudic_table_name(const hudic_table *table);
/** Hudi's name, "COPY_ON_WRITE" or "MERGE_ON_READ"; or "PARQUET_FILE" for a plain file. */
HUDIC_API const char *hudic_table_type(const hudic_table *table);
/** `hoodie.table.version`; 0 for a plain file. */
HUDIC_API int hudic_table_version(const hudic_table *table);
/** The requested time of the newest completed write, or NULL if there is none. */
HUDIC_API const char *hudic_table_last_write(const hudic_table *table);

/** The folder outside the table from which its scans may read the source files of a bootstrap, for
 * a host that restricts what is read: `hudic.bootstrap.source` as given to hudic_table_open(), or
 * else the one that the table records. `*location` is absolute, or NULL if scans stay inside the
 * table. Free it with hudic_free(). */
HUDIC_API hudic_status hudic_table_bootstrap_source(const hudic_table *table, char **location,
                                                    hudic_error *err);

/** The numbers never change. */
typedef enum hudic_field_role {
    HUDIC_FIELDS_KEY = 1,
    HUDIC_FIELDS_ORDERING = 2, /**< None if the table's rule goes by commit time. */
    HUDIC_FIELDS_PARTITION = 3
} hudic_field_role;

/** The names of the fields that have a role, in order, under the table's options. They may outlive
 * the table. Free `*names`, and not each name, with hudic_free(). */
HUDIC_API hudic_status hudic_table_fields(const hudic_table *table, hudic_field_role role,
                                          const char ***names, size_t *count, hudic_error *err);

/** A row for each instant of the active timeline, oldest first. The text columns are `time`,
 * `completed`, `action`, `state` and `operation`. The int64 columns `files`, `inserts`, `updates`,
 * `deletes` and `replaced_groups` are null but for completed writes. Later releases may append
 * columns. The stream may outlive the table. After a failure its `release` is NULL. */
HUDIC_API hudic_status hudic_table_timeline(const hudic_table *table, struct ArrowArrayStream *out,
                                            hudic_error *err);

/** Describes a `topic` as JSON: "info", "schema", "properties", "partitions", "files", "timeline",
 * "history" (the same with the archived writes), "commit" (the last write) or "commit:INSTANT".
 * Later releases may add members. Free `*json` with hudic_free(). */
HUDIC_API hudic_status hudic_table_describe(const hudic_table *table, const char *topic,
                                            char **json, hudic_error *err);

/** Describes the blocks of a log file, or the footer of a Parquet file, as JSON. */
HUDIC_API hudic_status hudic_file_describe(const char *location, const hudic_options *options,
                                           char **json, hudic_error *err);

/** Lays out the JSON of any description for a person to read. */
HUDIC_API hudic_status hudic_description_to_text(const char *json, char **text, hudic_error *err);

/* ---- Queries and plans ---- */

/** What to read. Start from HUDIC_QUERY_INIT. A NULL query reads everything. */
typedef struct hudic_query {
    size_t struct_size;
    /** Laid over the options of the table or plan. */
    const hudic_options *options;
    /** The columns to return, in order. NULL: all. A list of none gives batches that have only a
     * length, which is the quickest way to count. */
    const char *const *columns;
    size_t column_count;
    const hudic_filter *filter;
} hudic_query;

#define HUDIC_QUERY_INIT                                                                           \
    { sizeof(hudic_query), NULL, NULL, 0, NULL }

/** File slices, with all that it takes to read them without the timeline. Safe to share between
 * threads; it may outlive its table. */
typedef struct hudic_plan hudic_plan;

/** Chooses the slices for the query's instants, less those that its filter rules out. A CDC query
 * has no such slices, and is HUDIC_UNSUPPORTED: give it to hudic_table_scan(). */
HUDIC_API hudic_status hudic_table_plan(const hudic_table *table, const hudic_query *query,
                                        hudic_plan **out, hudic_error *err);

/** A row for each file of the query's plan: a slice's base file, and then its logs. The text
 * columns are `path` (relative to the table), `kind` ("base" or "log"; for a bootstrap also
 * "skeleton", and "source", whose path starts from hudic_table_bootstrap_source()), `partition`,
 * `file_id` and `instant`. The int64 `bytes` is null if it is not known. Otherwise as
 * hudic_table_timeline(). */
HUDIC_API hudic_status hudic_table_files(const hudic_table *table, const hudic_query *query,
                                         struct ArrowArrayStream *out, hudic_error *err);

/** A plan of one slice, for hosts that find the files themselves. `base_file` may be NULL; paths
 * are relative to `folder`, and logs may come in any order. `options` give the table's properties,
 * such as `hoodie.table.ordering.fields`. Every block counts, unless `hudic.valid.instants` lists
 * those that do. The schema is that of the newest file. */
HUDIC_API hudic_status hudic_plan_from_files(const char *folder, const char *base_file,
                                             const char *const *log_files, size_t log_count,
                                             const hudic_options *options, hudic_plan **out,
                                             hudic_error *err);
HUDIC_API void hudic_plan_release(hudic_plan *plan);

HUDIC_API size_t hudic_plan_slice_count(const hudic_plan *plan);

/** The stored size of a slice's files, as a measure of the work in it. */
HUDIC_API uint64_t hudic_plan_slice_bytes(const hudic_plan *plan, size_t slice);

/** A plan of the chosen slices, to be scanned in this process. It shares the memory, options and
 * connections of `plan`, and may outlive it. */
HUDIC_API hudic_status hudic_plan_select(const hudic_plan *plan, const size_t *slices,
                                         size_t slice_count, hudic_plan **out, hudic_error *err);

/** Writes the chosen slices as versioned bytes that every later release reads. They hold no
 * credentials and no read options. Free `*bytes` with hudic_free(). */
HUDIC_API hudic_status hudic_plan_serialize(const hudic_plan *plan, const size_t *slices,
                                            size_t slice_count, uint8_t **bytes, size_t *size,
                                            hudic_error *err);

/** `options` supply what the bytes leave out: credentials, the merger, a rule. */
HUDIC_API hudic_status hudic_plan_deserialize(const uint8_t *bytes, size_t size,
                                              const hudic_options *options, hudic_plan **out,
                                              hudic_error *err);

/* ---- Scans ---- */

/** One pass over the rows of a query, in no defined order. It is for one thread at a time, except
 * where noted. The scan and its batches may outlive the table and the plan. */
typedef struct hudic_scan hudic_scan;

/** Plans the query and prepares its scan. Reading starts when the first batch is asked for. */
HUDIC_API hudic_status hudic_table_scan(const hudic_table *table, const hudic_query *query,
                                        hudic_scan **out, hudic_error *err);

/** The file-group reader: scans the slices of a plan. Options that choose instants were settled by
 * the plan: they may be repeated here, and others are HUDIC_INVALID. If the plan's filter has
 * skipped files, so is a query without that filter, or with a rule under which those files could
 * matter. */
HUDIC_API hudic_status hudic_plan_scan(const hudic_plan *plan, const hudic_query *query,
                                       hudic_scan **out, hudic_error *err);

/** Stops the scan and joins its threads, unless an exported stream still uses it. */
HUDIC_API void hudic_scan_release(hudic_scan *scan);

HUDIC_API hudic_status hudic_scan_schema(const hudic_scan *scan, struct ArrowSchema *out,
                                         hudic_error *err);

/** The next batch, a struct array of at least one row; at the end, `out->release` is NULL. Any
 * thread may release a batch. After a failure, every call returns that failure. */
HUDIC_API hudic_status hudic_scan_next(hudic_scan *scan, struct ArrowArray *out, hudic_error *err);

/** The same batches as an Arrow stream, which shares the scan: release both, in either order. */
HUDIC_API void hudic_scan_export(hudic_scan *scan, struct ArrowArrayStream *out);

/** Makes the scan fail soon with HUDIC_CANCELLED. For any thread, and for signal handlers. */
HUDIC_API void hudic_scan_cancel(hudic_scan *scan);

/** Describes as JSON the slices, how each is merged, and what was pruned and why. */
HUDIC_API hudic_status hudic_scan_describe(const hudic_scan *scan, char **json, hudic_error *err);

typedef struct hudic_scan_statistics {
    size_t struct_size;
    uint64_t rows, batches;       /**< handed out so far */
    uint64_t slices, slices_done; /**< planned, and finished */
    uint64_t work, work_done;     /**< progress, in no particular unit */
    uint64_t bytes_read, reads;   /**< from storage, planning included */
    uint64_t partitions_pruned, slices_pruned;
    uint64_t base_rows_pruned;  /**< by row group and page statistics */
    uint64_t log_records;       /**< records and deletes that met the merger */
    uint64_t merge_passes;      /**< over all slices; more than one each under a limit */
    uint64_t corrupt_stretches; /**< torn log blocks that were stepped over */
    uint64_t peak_memory;       /**< bytes */
    uint64_t threads;
    uint64_t bytes_spilled; /**< written to temporary files */
} hudic_scan_statistics;

/** Fills as much of `out` as its `struct_size` holds. For any thread, at any time. */
HUDIC_API void hudic_scan_get_statistics(const hudic_scan *scan, hudic_scan_statistics *out);

/** The start time of the incremental or CDC query that takes up where this scan's query ends, or
 * NULL if there is none, as when a write that it lacks overlaps one that it has. */
HUDIC_API const char *hudic_scan_resume_time(const hudic_scan *scan);

/* ---- Lookups by key ---- */

/** Keys to look up in one table. For one thread at a time while keys are added; it may outlive the
 * table. What is added is copied. */
typedef struct hudic_keys hudic_keys;

/** An empty list. HUDIC_INVALID if the table has neither record keys nor key fields. */
HUDIC_API hudic_status hudic_keys_create(const hudic_table *table, hudic_keys **out,
                                         hudic_error *err);
HUDIC_API void hudic_keys_release(hudic_keys *keys);

/** The table's key fields. There are none if it records one that its schema lacks. */
HUDIC_API size_t hudic_keys_field_count(const hudic_keys *keys);
HUDIC_API const char *hudic_keys_field_name(const hudic_keys *keys, size_t field);

/** Adds a key as a person types it: the text of `_hoodie_record_key`, the value of the only key
 * field, or several fields in any order as `id=2,name=Bob` or `id:2,name:Bob`. */
HUDIC_API hudic_status hudic_keys_add(hudic_keys *keys, const char *key, hudic_error *err);

/** Adds a key from a value for each key field. A value is text that takes its field's type, or NULL
 * for null. `names` give the fields, in any order and letter case, or are `_hoodie_record_key`
 * alone. With NULL `names`, the values are in the order of the key fields. */
HUDIC_API hudic_status hudic_keys_add_values(hudic_keys *keys, const char *const *names,
                                             const char *const *values, size_t count,
                                             hudic_error *err);

/** Picks, from the names of a list's columns, those to give to hudic_keys_add_values(). Puts their
 * indexes in `chosen`, which has room for `count`, and returns how many they are: 0 if the columns
 * do not make a key. */
HUDIC_API size_t hudic_keys_choose_columns(const hudic_keys *keys, const char *const *names,
                                           size_t count, size_t *chosen);

/** The SQL condition that holds for the records of the keys, for hudic_table_why() or a plan. Free
 * `*sql` with hudic_free(). */
HUDIC_API hudic_status hudic_keys_condition(const hudic_keys *keys, char **sql, hudic_error *err);

/** Prepares a scan of the records of `keys` that pass the query. It goes by record keys and follows
 * the record index, unless `hudic.trust.keys` is set to false. The scan does not need `keys`. */
HUDIC_API hudic_status hudic_table_get(const hudic_table *table, const hudic_keys *keys,
                                       const hudic_query *query, hudic_scan **out,
                                       hudic_error *err);

/** After the last batch of such a scan, the keys that none of its rows had: each once, in the order
 * in which they were added. HUDIC_INVALID under a row limit. Free the array with hudic_free(); its
 * texts are lent by the scan. */
HUDIC_API hudic_status hudic_scan_missing_keys(const hudic_scan *scan, const char ***keys,
                                               size_t *count, hudic_error *err);

/* ---- Changes ---- */

/** Scans the inserts, updates and deletes that turn one snapshot into another; docs/changes.md has
 * the rules. The rows have the query's columns and then `_change_type`. Inserts come last.
 *
 * The old snapshot is that of `checkpoint`, or if that is NULL the one as of the option
 * `hoodie.read.start.timestamp`, or else empty. The new one is as of `hoodie.read.end.timestamp`,
 * or else the latest. With `hudic.changes.before=true`, each update also gives its old row.
 * `hudic.changes.instants=true` adds the column `_change_instant`.
 * A checkpoint that was made with another filter or rule is HUDIC_INVALID. */
HUDIC_API hudic_status hudic_table_changes(const hudic_table *table, const hudic_query *query,
                                           const char *checkpoint, hudic_scan **out,
                                           hudic_error *err);

/** The checkpoint of the new snapshot: one line of ASCII that every later release accepts. Store it
 * only when all the rows are safe. NULL if the scan is not of changes, has a row limit, or ends at
 * an archived snapshot. */
HUDIC_API const char *hudic_scan_checkpoint(const hudic_scan *scan);

/* ---- Explaining and checking ---- */

/** Explains one record as JSON: its stored versions, the verdict at each step of their merge, and
 * where each column of the result came from. `key` names the record, by `=` on `_hoodie_record_key`
 * or on each key field. `options` may be NULL, and may choose a past snapshot or a rule. */
HUDIC_API hudic_status hudic_table_why(const hudic_table *table, const hudic_filter *key,
                                       const hudic_options *options, char **json, hudic_error *err);

/** Prepares a scan that reads all that a snapshot is made of, and goes on past damage. It has a row
 * for each fault, with the text columns `file` and `problem`, so a whole table gives none. After
 * its end, hudic_scan_describe() gives the faults and the state of each file group. */
HUDIC_API hudic_status hudic_table_verify(const hudic_table *table, const hudic_options *options,
                                          hudic_scan **out, hudic_error *err);

/* ---- Output ---- */

/** Where encoded rows go. `write` takes all the bytes and returns 0, or returns an errno. */
typedef struct hudic_sink {
    size_t struct_size;
    void *data;
    int (*write)(void *data, const void *bytes, size_t size);
} hudic_sink;

/** Runs a scan that has not been read from, and writes its rows as "table", "csv", "excel",
 * "jsonl", "arrow" (the IPC stream), "arrow_file" or "parquet". The sink is called on the caller's
 * thread. */
HUDIC_API hudic_status hudic_scan_write(hudic_scan *scan, const char *format,
                                        const hudic_sink *sink, hudic_error *err);

/** The same into a file, which is replaced only when the scan has succeeded. With a NULL `format`,
 * the file's extension chooses it, and "arrow" into a name that ends in .arrow is "arrow_file".
 * A path inside a Hudi table is HUDIC_INVALID. */
HUDIC_API hudic_status hudic_scan_write_file(hudic_scan *scan, const char *format, const char *path,
                                             hudic_error *err);

/** The same test for a file that you write yourself, such as a checkpoint. HUDIC_INVALID if a local
 * path leads into a Hudi table, or through a link that is in one. The file need not exist. A path
 * that cannot be followed passes, since opening it will fail too. */
HUDIC_API hudic_status hudic_path_check_outside_tables(const char *path, hudic_error *err);

#ifdef __cplusplus
}
#endif
#endif
