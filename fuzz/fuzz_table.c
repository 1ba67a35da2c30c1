/* A byte that chooses a query, the query's argument, and then a whole table as a bundle of files.
 */
#include "support/checks.h"

typedef enum { SCAN, EXAMINE, FILTER, WHY, CHANGES } action;

/* The argument is the filter, or the value of the option that has none. seeds.py knows the order.
 */
static const struct {
    action action;
    const char *options[2][2];
} queries[] = {
    {EXAMINE, {{HUDIC_OPT_VERIFY_FILES, "true"}}},
    {SCAN, {{HUDIC_OPT_MIN_PASSES, "2"}}},
    {SCAN, {{HUDIC_OPT_MERGER, "record_batch"}, {HUDIC_OPT_USE_POSITIONS, "false"}}},
    {SCAN, {{HUDIC_OPT_QUERY_TYPE, "incremental"}, {HUDIC_OPT_START}}},
    {SCAN, {{HUDIC_OPT_QUERY_TYPE, "cdc"}, {HUDIC_OPT_START}}},
    {SCAN, {{HUDIC_OPT_AS_OF}}},
    {SCAN, {{HUDIC_OPT_MERGE_COLUMNS}}},
    {CHANGES, {{HUDIC_OPT_CHANGES_BEFORE, "true"}, {HUDIC_OPT_START}}},
    {FILTER, {{HUDIC_OPT_VERIFY_FILES, "true"}}}, /* without which the metadata table is not used */
    {WHY, {{0}}},
};

static void describe(fuzz_run *run, const hudic_table *table) {
    static const char *const topics[] = {"info", "schema", "timeline", "partitions", "files"};
    for (size_t i = 0; i < HUDIC_COUNT_OF(topics); i++) {
        char *json;
        if (!fuzz_ok(run, hudic_table_describe(table, topics[i], &json, run->err))) continue;
        fuzz_check_json(hudic_bytes_of(json));
        hudic_free(json);
    }
}

static hudic_status explain(fuzz_run *run, const hudic_table *table, const hudic_filter *key) {
    char *json;
    HUDIC_TRY(hudic_table_why(table, key, NULL, &json, run->err));
    fuzz_check_json(hudic_bytes_of(json));
    hudic_free(json);
    return HUDIC_OK;
}

static hudic_status ask(fuzz_run *run, const hudic_table *table, action what,
                        const hudic_filter *filter) {
    if (what == WHY) return explain(run, table, filter);
    hudic_scan *scan;
    if (what == EXAMINE) {
        describe(run, table);
        if (fuzz_ok(run, hudic_table_verify(table, NULL, &scan, run->err)))
            fuzz_ok(run, fuzz_drain(run, scan));
    }
    hudic_query query = {.struct_size = sizeof query, .filter = filter};
    HUDIC_TRY(what == CHANGES ? hudic_table_changes(table, &query, NULL, &scan, run->err)
                              : hudic_table_scan(table, &query, &scan, run->err));
    return fuzz_drain(run, scan);
}

hudic_status fuzz_target(fuzz_run *run) {
    const char *head;
    HUDIC_TRY(fuzz_text(run, fuzz_add_bundle(run, run->input), &head));
    size_t choice = (uint8_t)*head % HUDIC_COUNT_OF(queries);
    const char *argument = head + (*head != '\0');
    action what = queries[choice].action;
    /* Else a file whose size has changed would not be read at all. */
    FUZZ_REQUIRE(!hudic_options_put(run->options, HUDIC_OPT_VERIFY_FILES, "false", NULL));
    for (size_t i = 0; i < 2 && queries[choice].options[i][0]; i++) {
        const char *const *option = queries[choice].options[i];
        HUDIC_TRY(
            hudic_options_put(run->options, option[0], option[1] ? option[1] : argument, run->err));
    }
    hudic_filter *filter = NULL;
    hudic_table *table;
    if (what == FILTER || what == WHY) HUDIC_TRY(hudic_filter_parse(argument, &filter, run->err));
    hudic_status status = hudic_table_open(FUZZ_LOCATION, run->options, &table, run->err);
    if (status == HUDIC_OK) status = ask(run, table, what, filter);
    hudic_table_release(table);
    hudic_filter_release(filter);
    return status;
}
