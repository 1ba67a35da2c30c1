#include "support/scanning.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"
#include "column/arrow.h"
#include "column/key_table.h"
#include "column/value_text.h"
#include "hudic/storage.h"

#define RECORD_BATCH HUDIC_OPT_MERGER "=record_batch "
#define PASSES HUDIC_OPT_MIN_PASSES "=2 "
#define CHANGES HUDIC_OPT_CHANGES_BEFORE "=true "
#define CDC HUDIC_OPT_QUERY_TYPE "=cdc " HUDIC_OPT_START "=earliest "

const scanning_case scanning_cases[] = {
    {"examples/trips", "", NULL},
    {"examples/trips", RECORD_BATCH PASSES, "fare > 20"},
    {"examples/trips", PASSES HUDIC_OPT_USE_POSITIONS "=false", "fare > 20 or rider like 'A%'"},
    {"examples/trips", "", "id in ('t1', 't4')"},
    {"examples/trips", HUDIC_OPT_MERGE_COLUMNS "=fare:sum,rider:first", NULL},
    {"examples/trips", HUDIC_OPT_RULE "=append_only", NULL},
    {"examples/trips", HUDIC_OPT_AS_OF "=20261225093923984", NULL},
    {CORPUS_TABLE("history_event_v8"), "", NULL},
    {CORPUS_TABLE("log_compaction_v6"), PASSES, NULL},
    {CORPUS_TABLE("merge_into_event_v9"), "", "c is not null"},
    {CORPUS_TABLE("merge_into_event_v9"), RECORD_BATCH, NULL},
    {CORPUS_TABLE("no_meta_fields_two_keys_v9"), "", NULL},
    {CORPUS_TABLE("ordering_string_v6"), "", NULL},
    {CORPUS_TABLE("payload_partial_v8"), PASSES, NULL},
    {CORPUS_TABLE("incremental_v9"), HUDIC_OPT_START "=earliest", NULL},
    {CORPUS_TABLE("schema_renamed_v9"), "", NULL},
    {CORPUS_TABLE("types_parquet_blocks_zstd_v8"), "", NULL},
    {"examples/trips", CHANGES PASSES HUDIC_OPT_START "=20261225093918653", "fare > 10"},
    {CORPUS_TABLE("replaced_v9"), CHANGES HUDIC_OPT_START "=20261225061626356", NULL},
    {CORPUS_TABLE("no_meta_fields_two_keys_v9"), CHANGES HUDIC_OPT_START "=20261225060553524",
     NULL},
    {CORPUS_TABLE("cdc_v9"), CDC, "op <> 'i'"},
    {CORPUS_TABLE("cdc_cow_before_v9"), CDC PASSES, NULL},
    {CORPUS_TABLE("metadata_table_v6"), "", "id in ('k001', 'k031')"},
    {CORPUS_TABLE("metadata_table_v9"), "", "b > 32 and a > 'new'"},
    {0},
};

static void *allocate(void *data, size_t size) {
    scanning_faults *faults = data;
    size_t number = ++faults->allocations;
    hudic_scan *scan = faults->scan;
    if (scan && faults->cancelling_allocation && number >= faults->cancelling_allocation)
        hudic_scan_cancel(scan);
    if (number == faults->failing_allocation) return NULL;
    faults->live_bytes += size;
    return malloc(size);
}

static void deallocate(void *data, void *memory, size_t size) {
    ((scanning_faults *)data)->live_bytes -= size;
    free(memory);
}

static hudic_status begin_read(scanning_faults *faults, hudic_error *err) {
    return ++faults->reads == faults->failing_read
               ? HUDIC_FAIL(err, HUDIC_IO, "the disk is on fire")
               : HUDIC_OK;
}

static hudic_status list_folder(void *data, const char *path, hudic_listing *listing,
                                hudic_error *err) {
    HUDIC_TRY(begin_read(data, err));
    DIR *folder = opendir(path);
    if (!folder) return HUDIC_FAIL(err, HUDIC_NOT_FOUND, "no such folder");
    hudic_status status = HUDIC_OK;
    for (struct dirent *entry = readdir(folder); entry && !status; entry = readdir(folder)) {
        struct stat facts;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            fstatat(dirfd(folder), entry->d_name, &facts, 0) != 0)
            continue;
        status = S_ISDIR(facts.st_mode)
                     ? hudic_listing_add_folder(listing, entry->d_name, err)
                     : hudic_listing_add_file(listing, entry->d_name, (uint64_t)facts.st_size, err);
    }
    closedir(folder);
    return status;
}

static hudic_status file_size(void *data, const char *path, uint64_t *size, hudic_error *err) {
    struct stat facts;
    HUDIC_TRY(begin_read(data, err));
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return HUDIC_FAIL(err, HUDIC_NOT_FOUND, "no such file");
    *size = (uint64_t)facts.st_size;
    return HUDIC_OK;
}

static hudic_status read_file(void *data, const char *path, uint64_t offset, size_t size,
                              void *into, hudic_error *err) {
    HUDIC_TRY(begin_read(data, err));
    int file = open(path, O_RDONLY);
    if (file < 0) return HUDIC_FAIL(err, HUDIC_NOT_FOUND, "no such file");
    bool whole = pread(file, into, size, (off_t)offset) == (ssize_t)size;
    close(file);
    return whole ? HUDIC_OK : HUDIC_FAIL(err, HUDIC_IO, "a short read");
}

static hudic_options *make_options(const char *own, const char *extra, scanning_faults *faults) {
    hudic_allocator allocator = {sizeof allocator, faults, allocate, deallocate};
    hudic_storage storage = {sizeof storage, faults, 0, list_folder, file_size, read_file, NULL};
    hudic_options *options;
    char text[512], *rest = text;
    (void)snprintf(text, sizeof text, "%s %s", own, extra);
    assert_int_equal(hudic_options_create(&options, NULL), HUDIC_OK);
    for (char *pair = strtok_r(text, " ", &rest); pair; pair = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(pair, '=');
        *value++ = '\0';
        assert_int_equal(hudic_options_set(options, pair, value, NULL), HUDIC_OK);
    }
    assert_int_equal(hudic_options_set_allocator(options, &allocator, NULL), HUDIC_OK);
    assert_int_equal(hudic_options_set_storage(options, &storage, NULL), HUDIC_OK);
    return options;
}

void scanning_digest_batch(const struct ArrowSchema *schema, struct ArrowArray *batch,
                           scanning_digest *digest) {
    hudic_arena arena = {0};
    hudic_buffer text = {0};
    hudic_field field;
    hudic_column rows;
    assert_true(batch->length > 0);
    assert_int_equal(hudic_field_import(&arena, schema, &field, NULL), HUDIC_OK);
    /* The copy checks the exported buffers, as a consumer would see them. */
    assert_int_equal(hudic_column_copy_array(NULL, &field, batch, &rows, NULL), HUDIC_OK);
    for (size_t row = 0; row < rows.length; row++, text.size = 0) {
        hudic_value_json(&rows, row, &text);
        digest->sum += hudic_key_hash((hudic_bytes){text.data, text.size});
    }
    digest->rows += rows.length;
    batch->release(batch);
    hudic_column_release(&rows);
    hudic_buffer_release(&text);
    hudic_arena_release(&arena);
}

static hudic_status drain(hudic_scan *scan, scanning_faults *faults, scanning_digest *out,
                          hudic_error *err) {
    struct ArrowSchema schema;
    HUDIC_TRY(hudic_scan_schema(scan, &schema, err));
    hudic_status status = HUDIC_OK;
    for (size_t count = 0; !faults->last_batch || count < faults->last_batch; count++) {
        struct ArrowArray batch;
        status = hudic_scan_next(scan, &batch, err);
        if (status != HUDIC_OK) assert_int_equal(hudic_scan_next(scan, &batch, NULL), status);
        if (!batch.release) break;
        scanning_digest_batch(&schema, &batch, out);
    }
    schema.release(&schema);
    faults->statistics.struct_size = sizeof faults->statistics;
    hudic_scan_get_statistics(scan, &faults->statistics);
    return status;
}

hudic_status scanning_run(const scanning_case *query, const char *extra, scanning_faults *faults,
                          scanning_digest *out, hudic_error *err) {
    hudic_options *options = make_options(query->options, extra, faults);
    hudic_filter *filter = NULL;
    hudic_table *table = NULL;
    hudic_scan *scan = NULL;
    *out = (scanning_digest){0};
    if (query->where) assert_int_equal(hudic_filter_parse(query->where, &filter, NULL), HUDIC_OK);
    hudic_query asked = {.struct_size = sizeof asked, .filter = filter};
    hudic_status status = hudic_table_open(query->table, options, &table, err);
    if (status == HUDIC_OK)
        status = hudic_options_get(options, HUDIC_OPT_CHANGES_BEFORE)
                     ? hudic_table_changes(table, &asked, NULL, &scan, err)
                     : hudic_table_scan(table, &asked, &scan, err);
    hudic_table_release(table);
    hudic_filter_release(filter);
    hudic_options_release(options);
    faults->scan = scan;
    if (status == HUDIC_OK) status = drain(scan, faults, out, err);
    hudic_scan_release(scan);
    faults->scan = NULL;
    assert_int_equal(faults->live_bytes, 0);
    return status;
}

scanning_digest scanning_expect_rows(const scanning_case *query, const char *extra,
                                     scanning_faults *faults) {
    scanning_digest digest;
    hudic_error err;
    if (scanning_run(query, extra, faults, &digest, &err) != HUDIC_OK) fail_msg("%s", err.message);
    assert_true(digest.rows > 0);
    return digest;
}

size_t scanning_stride(size_t count, size_t trials) {
    return getenv("HUDIC_FULL_SWEEPS") ? 1 : count / trials + 1;
}
