/* A byte that chooses a query, and then a whole table as a bundle of files. */
#include "support/checks.h"

static const char *const queries[][2][2] = {
    {{HUDIC_OPT_QUERY_TYPE, "snapshot"}, {HUDIC_OPT_VERIFY_FILES, "true"}},
    {{HUDIC_OPT_QUERY_TYPE, "snapshot"}, {HUDIC_OPT_MIN_PASSES, "2"}},
    {{HUDIC_OPT_MERGER, "record_batch"}, {HUDIC_OPT_USE_POSITIONS, "false"}},
    {{HUDIC_OPT_QUERY_TYPE, "incremental"}, {HUDIC_OPT_START, "earliest"}},
};

static void describe(fuzz_run *run, const hudic_table *table) {
    static const char *const topics[] = {"info", "schema", "timeline", "partitions"};
    for (size_t i = 0; i < HUDIC_COUNT_OF(topics); i++) {
        char *json;
        if (!fuzz_ok(run, hudic_table_describe(table, topics[i], &json, run->err))) continue;
        fuzz_check_json(hudic_bytes_of(json));
        hudic_free(json);
    }
}

hudic_status fuzz_target(fuzz_run *run) {
    hudic_bytes head = fuzz_add_bundle(run, run->input);
    size_t choice = head.size ? head.data[0] % HUDIC_COUNT_OF(queries) : 0;
    /* Else a file whose size has changed would not be read at all. */
    FUZZ_REQUIRE(!hudic_options_put(run->options, HUDIC_OPT_VERIFY_FILES, "false", NULL));
    for (size_t i = 0; i < HUDIC_COUNT_OF(queries[choice]); i++)
        FUZZ_REQUIRE(
            !hudic_options_put(run->options, queries[choice][i][0], queries[choice][i][1], NULL));
    hudic_table *table;
    hudic_scan *scan;
    HUDIC_TRY(hudic_table_open(FUZZ_LOCATION, run->options, &table, run->err));
    if (choice == 0) {
        describe(run, table);
        if (fuzz_ok(run, hudic_table_verify(table, NULL, &scan, run->err)))
            fuzz_ok(run, fuzz_drain(run, scan));
    }
    hudic_status status = hudic_table_scan(table, NULL, &scan, run->err);
    hudic_table_release(table);
    return status == HUDIC_OK ? fuzz_drain(run, scan) : status;
}
