/* A program of release 0.1, which calls every function.
 *
 *   client tour TRIPS    goes through the interface on examples/trips, and prints what it gets
 *   client read PLAN     writes the rows of a serialized plan as an Arrow stream
 *
 * It reads through storage of its own. */
#include <dirent.h>
#include <errno.h>
#include <hudic/merger.h>
#include <hudic/storage.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "edge.h"

#define FIRST_WRITE "20261225093918653"
#define THIRD_WRITE "20261225093930083"
#define LISBON "city=lisbon/"
#define GROUP "2a0c966a-f7b2-4bbc-909c-784934341f5a-0_"
#define BASE_FILE LISBON GROUP "1-13-11_" FIRST_WRITE ".parquet"
#define LOG_FILE LISBON "." GROUP "20261225093923984.log.1_1-29-31"

static hudic_error err;

static void expect(int holds, const char *what, int line) {
    if (holds) return;
    fprintf(stderr, "client.c:%d: %s; the last error: %s\n", line, what, err.message);
    exit(1);
}

#define EXPECT(condition) expect(!!(condition), #condition, __LINE__)
#define OK(call) expect((call) == HUDIC_OK, #call, __LINE__)

/* ---- What the host brings ---- */

static atomic_long allocations, bytes_held, reads, storage_releases;

static void *allocate(void *data, size_t size) {
    allocations++;
    *(atomic_long *)data += (long)size;
    return malloc(size);
}

static void deallocate(void *data, void *memory, size_t size) {
    *(atomic_long *)data -= (long)size;
    free(memory);
}

static hudic_status missing(hudic_error *failure) {
    snprintf(failure->message, sizeof failure->message, "the client has no such path");
    return HUDIC_NOT_FOUND;
}

static hudic_status file_size(void *data, const char *path, uint64_t *size, hudic_error *failure) {
    (void)data;
    struct stat info;
    if (stat(path, &info) != 0 || S_ISDIR(info.st_mode)) return missing(failure);
    *size = (uint64_t)info.st_size;
    return HUDIC_OK;
}

static hudic_status list(void *data, const char *path, hudic_listing *listing,
                         hudic_error *failure) {
    DIR *folder = opendir(path);
    if (!folder) return missing(failure);
    hudic_status status = HUDIC_OK;
    for (struct dirent *entry; status == HUDIC_OK && (entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
        char inner[4096];
        uint64_t size;
        snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name);
        status = file_size(data, inner, &size, failure) == HUDIC_OK
                     ? hudic_listing_add_file(listing, entry->d_name, size, failure)
                     : hudic_listing_add_folder(listing, entry->d_name, failure);
    }
    closedir(folder);
    return status;
}

static hudic_status read_range(void *data, const char *path, uint64_t offset, size_t size,
                               void *into, hudic_error *failure) {
    ++*(atomic_long *)data;
    FILE *file = fopen(path, "rb");
    if (!file) return missing(failure);
    int whole = fseek(file, (long)offset, SEEK_SET) == 0 && fread(into, size, 1, file) == 1;
    fclose(file);
    return whole ? HUDIC_OK : HUDIC_IO;
}

static void release_storage(void *data) {
    (void)data;
    storage_releases++;
}

static hudic_options *host_options(void) {
    const hudic_allocator allocator = {sizeof allocator, &bytes_held, allocate, deallocate};
    const hudic_storage storage = {sizeof storage, &reads,         2, list, file_size,
                                   read_range,     release_storage};
    hudic_options *options;
    OK(hudic_options_create(&options, &err));
    OK(hudic_options_set_allocator(options, AT_EDGE(allocator), &err));
    OK(hudic_options_set_storage(options, AT_EDGE(storage), &err));
    return options;
}

static int write_to_file(void *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, file) == size ? 0 : EIO;
}

static void write_rows(hudic_scan *scan, const char *format, FILE *file) {
    const hudic_sink sink = {sizeof sink, file, write_to_file};
    OK(hudic_scan_write(scan, format, AT_EDGE(sink), &err));
}

/* ---- The tour ---- */

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Prints the rows in order on one line, and releases the scan. */
static void show(const char *title, hudic_scan *scan) {
    char *text, *lines[16], *rest;
    size_t size, count = 0;
    FILE *memory = open_memstream(&text, &size);
    write_rows(scan, "csv", memory);
    fclose(memory);
    strtok_r(text, "\n", &rest);
    while (count < 16 && (lines[count] = strtok_r(NULL, "\n", &rest)))
        count++;
    qsort(lines, count, sizeof *lines, compare_lines);
    printf("%s:", title);
    for (size_t i = 0; i < count; i++)
        printf(" %s", lines[i]);
    puts("");
    free(text);
    hudic_scan_release(scan);
}

static hudic_options *option(const char *key, const char *value) {
    hudic_options *options;
    OK(hudic_options_create(&options, &err));
    OK(hudic_options_set(options, key, value, &err));
    EXPECT(!strcmp(hudic_options_get(options, key), value));
    return options;
}

static const hudic_query *query_of(const hudic_options *options, const hudic_filter *filter) {
    static const char *const columns[] = {"id", "tips"};
    hudic_query query = HUDIC_QUERY_INIT;
    query.options = options;
    query.columns = columns;
    query.column_count = 2;
    query.filter = filter;
    return AT_EDGE(query);
}

static hudic_scan *scan_of(const hudic_table *table, const hudic_options *options,
                           const hudic_filter *filter) {
    hudic_scan *scan;
    OK(hudic_table_scan(table, query_of(options, filter), &scan, &err));
    return scan;
}

static void expect_member(char *json, const char *member) {
    char *text;
    EXPECT(strstr(json, member));
    OK(hudic_description_to_text(json, &text, &err));
    EXPECT(*text);
    hudic_free(text);
    hudic_free(json);
}

static void tour_descriptions(const char *location, const hudic_table *table) {
    static const char *const topics[][2] = {{"info", "\"key_fields\""},
                                            {"schema", "\"columns\""},
                                            {"timeline", "\"instants\""},
                                            {"partitions", "\"partitions\""},
                                            {"files", "\"files\""}};
    char *json, path[4096];
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++) {
        OK(hudic_table_describe(table, topics[i][0], &json, &err));
        expect_member(json, topics[i][1]);
    }
    snprintf(path, sizeof path, "%s/" LOG_FILE, location);
    OK(hudic_file_describe(path, NULL, &json, &err));
    expect_member(json, "\"blocks\"");

    hudic_filter *key;
    OK(hudic_filter_parse("id = 't1'", &key, &err));
    OK(hudic_table_why(table, key, NULL, &json, &err));
    expect_member(json, "\"versions\"");
    hudic_filter_release(key);

    hudic_scan *scan;
    struct ArrowArray batch;
    OK(hudic_table_verify(table, NULL, &scan, &err));
    OK(hudic_scan_next(scan, &batch, &err));
    EXPECT(!batch.release);
    OK(hudic_scan_describe(scan, &json, &err));
    expect_member(json, "\"file_groups\"");
    hudic_scan_release(scan);
}

static void tour_batches(const hudic_table *table) {
    struct ArrowSchema schema;
    OK(hudic_table_schema(table, &schema, &err));
    printf("columns: %d\n", (int)schema.n_children);
    schema.release(&schema);

    hudic_scan *scan = scan_of(table, NULL, NULL);
    OK(hudic_scan_schema(scan, &schema, &err));
    printf("formats: %s %s\n", schema.children[0]->format, schema.children[1]->format);
    schema.release(&schema);
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    int tips = 0;
    hudic_scan_export(scan, &stream);
    for (; stream.get_next(&stream, &batch) == 0 && batch.release; batch.release(&batch))
        for (int64_t row = 0; row < batch.length; row++)
            tips +=
                ((const int32_t *)batch.children[1]->buffers[1])[batch.children[1]->offset + row];
    stream.release(&stream);

    const hudic_scan_statistics empty = {.struct_size = sizeof empty};
    hudic_scan_statistics *statistics = AT_EDGE(empty);
    hudic_scan_get_statistics(scan, statistics);
    EXPECT(statistics->bytes_read && statistics->peak_memory && statistics->threads);
    printf("stream: %d tips, %d rows, %d slices\n", tips, (int)statistics->rows,
           (int)statistics->slices_done);
    hudic_scan_release(scan);

    scan = scan_of(table, NULL, NULL);
    OK(hudic_scan_write_file(scan, NULL, "written.parquet", &err));
    hudic_scan_release(scan);
    hudic_table *written;
    OK(hudic_table_open("written.parquet", NULL, &written, &err));
    show("written", scan_of(written, NULL, NULL));
    hudic_table_release(written);
}

static void tour_failures(const hudic_table *table, const hudic_options *host) {
    hudic_table *absent;
    EXPECT(hudic_table_open("absent", host, &absent, &err) == HUDIC_NOT_FOUND && !absent);
    EXPECT(err.status == HUDIC_NOT_FOUND && strstr(err.message, "absent"));
    hudic_filter *filter;
    EXPECT(hudic_filter_parse("id =", &filter, NULL) == HUDIC_INVALID && !filter);

    struct ArrowArray batch;
    hudic_scan *scan = scan_of(table, NULL, NULL);
    hudic_scan_cancel(scan);
    EXPECT(hudic_scan_next(scan, &batch, &err) == HUDIC_CANCELLED);
    hudic_scan_release(scan);
}

static void push_column(hudic_filter_builder *builder, const char *name) {
    hudic_filter_push_column(builder, &name, 1);
}

static void show_built(const char *title, const hudic_table *table, hudic_filter_builder *builder) {
    hudic_filter *filter;
    OK(hudic_filter_builder_finish(builder, &filter, &err));
    show(title, scan_of(table, NULL, filter));
    hudic_filter_release(filter);
}

static void tour_operators(const hudic_table *table, hudic_filter_builder *builder) {
    static const struct {
        const char *title;
        hudic_filter_operator op;
    } comparisons[] = {{"= 1", HUDIC_FILTER_EQ},     {"!= 1", HUDIC_FILTER_NE},
                       {"< 1", HUDIC_FILTER_LT},     {"<= 1", HUDIC_FILTER_LE},
                       {"> 1", HUDIC_FILTER_GT},     {">= 1", HUDIC_FILTER_GE},
                       {"<=> 1", HUDIC_FILTER_SAME}, {"in (1)", HUDIC_FILTER_IN}};
    for (size_t i = 0; i < sizeof comparisons / sizeof *comparisons; i++) {
        push_column(builder, "tips");
        hudic_filter_push_integer(builder, 1);
        hudic_filter_apply(builder, comparisons[i].op, 2);
        show_built(comparisons[i].title, table, builder);
    }

    push_column(builder, "fare");
    hudic_filter_push_decimal(builder, "14.00");
    hudic_filter_push_double(builder, 25);
    hudic_filter_apply(builder, HUDIC_FILTER_BETWEEN, 3);
    push_column(builder, "rider");
    hudic_filter_push_text(builder, "D%", 2);
    hudic_filter_apply(builder, HUDIC_FILTER_LIKE, 2);
    hudic_filter_apply(builder, HUDIC_FILTER_OR, 2);
    show_built("between or like", table, builder);
}

static void tour_filters(const hudic_table *table) {
    hudic_filter_builder *builder;
    hudic_filter *parsed;
    OK(hudic_filter_builder_create(&builder, &err));
    tour_operators(table, builder);

    OK(hudic_filter_parse("city = 'oslo'", &parsed, &err));
    hudic_filter_push_filter(builder, parsed);
    hudic_filter_release(parsed);
    hudic_filter_push_null(builder);
    hudic_filter_apply(builder, HUDIC_FILTER_IS_NULL, 1);
    hudic_filter_push_bool(builder, 0);
    hudic_filter_apply(builder, HUDIC_FILTER_NOT, 1);
    hudic_filter_push_date(builder, 1);
    hudic_filter_push_timestamp(builder, INT64_C(86400000000));
    hudic_filter_apply(builder, HUDIC_FILTER_EQ, 2);
    hudic_filter_push_bytes(builder, "a", 1);
    hudic_filter_push_bytes(builder, "b", 1);
    hudic_filter_apply(builder, HUDIC_FILTER_LT, 2);
    hudic_filter_apply(builder, HUDIC_FILTER_AND, 5);
    show_built("oslo and truths", table, builder);
    hudic_filter_builder_release(builder);
}

static void tour_time(const hudic_table *table) {
    hudic_options *options = option("as.of.instant", FIRST_WRITE);
    show("as of", scan_of(table, options, NULL));
    hudic_options_release(options);

    options = option("hoodie.read.start.timestamp", "20261225093923620");
    hudic_scan *scan = scan_of(table, options, NULL);
    EXPECT(hudic_scan_resume_time(scan));
    show("incremental", scan);
    hudic_options_release(options);

    hudic_scan *rest;
    options = option("hoodie.read.end.timestamp", THIRD_WRITE);
    OK(hudic_table_changes(table, query_of(options, NULL), NULL, &scan, &err));
    OK(hudic_table_changes(table, query_of(NULL, NULL), hudic_scan_checkpoint(scan), &rest, &err));
    show("changes", rest);
    hudic_scan_release(scan);
    hudic_options_release(options);
}

/* Releases the plan. */
static void show_plan(const char *title, hudic_plan *plan) {
    hudic_scan *scan;
    OK(hudic_plan_scan(plan, query_of(NULL, NULL), &scan, &err));
    hudic_plan_release(plan);
    show(title, scan);
}

static void tour_plans(const char *location, const hudic_table *table, const hudic_options *host) {
    hudic_plan *plan;
    uint8_t *bytes;
    size_t size;
    OK(hudic_table_plan(table, NULL, &plan, &err));
    EXPECT(hudic_plan_slice_count(plan) == 2 && hudic_plan_slice_bytes(plan, 1));
    OK(hudic_plan_serialize(plan, (size_t[]){0, 1}, 2, &bytes, &size, &err));
    hudic_plan_release(plan);
    OK(hudic_plan_deserialize(bytes, size, host, &plan, &err));
    hudic_free(bytes);
    show_plan("serialized", plan);

    hudic_options *options = option("hoodie.table.ordering.fields", "ts");
    OK(hudic_plan_from_files(location, BASE_FILE, (const char *[]){LOG_FILE}, 1, options, &plan,
                             &err));
    hudic_options_release(options);
    show_plan("from files", plan);
}

/* ---- Merging without a table ---- */

/* Every row is a version of the same key. */
static hudic_status merge_all(const hudic_merger *self, const hudic_merge_inputs *inputs,
                              struct ArrowArray *out, hudic_error *failure) {
    static const uint32_t zeros[1];
    return hudic_merge_fold(self->fold, inputs, (const uint32_t *[]){zeros, zeros}, out, failure);
}

static const struct ArrowSchema *same_schema(const hudic_merger *self) {
    return self->schema;
}

static hudic_status make_text(const hudic_rule *self, const hudic_pairs *pairs, uint8_t *verdicts,
                              struct ArrowArray *made, hudic_error *failure) {
    (void)self;
    verdicts[0] = HUDIC_VERDICT_LATER | HUDIC_VERDICT_MADE;
    hudic_status status = hudic_pairs_copy_later(pairs, made, failure);
    if (status != HUDIC_OK) return status;
    return hudic_pairs_set_text(pairs, made, 0, (int32_t[]){0, 4}, "made", failure);
}

static void keep_array(struct ArrowArray *array) {
    array->release = NULL;
}

static void keep_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void merge_two_rows(const hudic_options *options) {
    struct ArrowSchema field = {.format = "u", .name = "note", .release = keep_schema};
    struct ArrowSchema schema = {.format = "+s",
                                 .name = "",
                                 .n_children = 1,
                                 .children = (struct ArrowSchema *[]){&field},
                                 .release = keep_schema};
    struct ArrowArray text = {.length = 1,
                              .n_buffers = 3,
                              .buffers = (const void *[]){NULL, (int32_t[]){0, 1}, "a"},
                              .release = keep_array};
    struct ArrowArray rows = {.length = 1,
                              .n_buffers = 1,
                              .buffers = (const void *[]){NULL},
                              .n_children = 1,
                              .children = (struct ArrowArray *[]){&text},
                              .release = keep_array};
    const hudic_merge_batch settled = {
        .struct_size = sizeof settled, .kind = HUDIC_BATCH_SETTLED, .rows = &rows, .keys = &text};
    hudic_merge_batch changes = settled;
    changes.kind = HUDIC_BATCH_CHANGES;
    const hudic_merge_batch *batches[] = {AT_EDGE(settled), AT_EDGE(changes)};
    const hudic_merge_inputs inputs = {sizeof inputs, batches, 2, NULL};

    hudic_merger *merger;
    struct ArrowArray out;
    OK(hudic_merger_create(&schema, options, &merger, &err));
    OK(merger->merge(merger, AT_EDGE(inputs), &out, &err));
    printf("merged: %d row, %.4s\n", (int)out.length, (const char *)out.children[0]->buffers[2]);
    out.release(&out);
    hudic_merger_release(merger);
}

static void tour_merging(void) {
    const hudic_merger merger = {.struct_size = sizeof merger,
                                 .name = "one_key",
                                 .merge = merge_all,
                                 .output_schema = same_schema};
    const hudic_rule rule = {.struct_size = sizeof rule, .name = "make_text", .decide = make_text};
    OK(hudic_merger_register(AT_EDGE(merger), &err));
    OK(hudic_rule_register(AT_EDGE(rule), &err));
    EXPECT(hudic_host_functions()->struct_size >= sizeof(hudic_host));

    hudic_options *options = option("hoodie.read.record.merger.impl", "one_key");
    OK(hudic_options_set(options, "hudic.merge.rule", "make_text", &err));
    OK(hudic_merge_validate_options(options, &err));
    merge_two_rows(options);
    hudic_options_release(options);

    size_t failures;
    char *report;
    OK(hudic_merger_check("hash", NULL, &failures, &report, &err));
    EXPECT(!failures);
    hudic_free(report);
}

static void tour(const char *location, const hudic_options *host) {
    hudic_table *table;
    EXPECT(*hudic_version());
    OK(hudic_table_open(location, host, &table, &err));
    show("snapshot", scan_of(table, NULL, NULL));
    tour_descriptions(location, table);
    tour_batches(table);
    tour_failures(table, host);
    tour_filters(table);
    tour_time(table);
    tour_plans(location, table, host);
    tour_merging();
    hudic_table_release(table);
    EXPECT(allocations && reads);
}

static void read_plan(const char *path, const hudic_options *host) {
    uint64_t size = 0;
    OK(file_size(NULL, path, &size, &err));
    uint8_t *bytes = malloc(size);
    OK(read_range(&reads, path, 0, size, bytes, &err));
    hudic_plan *plan;
    hudic_scan *scan;
    OK(hudic_plan_deserialize(bytes, size, host, &plan, &err));
    OK(hudic_plan_scan(plan, NULL, &scan, &err));
    write_rows(scan, "arrow", stdout);
    hudic_scan_release(scan);
    hudic_plan_release(plan);
    free(bytes);
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    hudic_options *host = host_options();
    (strcmp(argv[1], "tour") ? read_plan : tour)(argv[2], host);
    hudic_options_release(host);
    EXPECT(storage_releases == 1 && bytes_held == 0);
    return 0;
}
