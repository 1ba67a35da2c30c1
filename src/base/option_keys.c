#include "base/option_keys.h"

#include "base/options.h"
#include "base/text.h"

#define NEAR_MISS_EDITS 2

/* Each row is a key and its aliases. */
static const char *const known_keys[][4] = {
    {HUDIC_OPT_QUERY_TYPE, "hoodie.datasource.query.type"},
    {HUDIC_OPT_READ_OPTIMIZED},
    {HUDIC_OPT_AS_OF, "as.of.instant"},
    {HUDIC_OPT_START, "hoodie.datasource.read.begin.instanttime"},
    {HUDIC_OPT_END, "hoodie.datasource.read.end.instanttime"},
    {HUDIC_OPT_HOLE_POLICY},
    {HUDIC_OPT_INCREMENTAL_FORMAT},
    {HUDIC_OPT_BATCH_SIZE},
    {HUDIC_OPT_MEMORY_LIMIT},
    {HUDIC_OPT_MERGER},
    {HUDIC_OPT_USE_POSITIONS},
    {HUDIC_OPT_METADATA},
    {HUDIC_OPT_DATA_SKIPPING},
    {HUDIC_OPT_DELETE_FIELD},
    {HUDIC_OPT_DELETE_MARKER},
    {HUDIC_OPT_ORDERING},
    {HUDIC_OPT_PRECOMBINE},
    {HUDIC_OPT_THREADS},
    {HUDIC_OPT_LIMIT},
    {HUDIC_OPT_META_COLUMNS},
    {HUDIC_OPT_CHANGES_BEFORE},
    {HUDIC_OPT_RULE, "hoodie.table.record.merge.strategy"},
    {HUDIC_OPT_MERGE_COLUMNS},
    {HUDIC_OPT_MIN_PASSES},
    {HUDIC_OPT_PLUGIN},
    {HUDIC_OPT_ZONE},
    {HUDIC_OPT_VERIFY_FILES},
    {HUDIC_OPT_TRUST_KEYS},
    {HUDIC_OPT_VALID_INSTANTS},
    {HUDIC_OPT_TABLE_WIDTH},
    {HUDIC_OPT_TABLE_ROWS},
    {HUDIC_OPT_STORAGE_REQUESTS},
    {HUDIC_OPT_STORAGE_RETRIES},
    {HUDIC_OPT_STORAGE_TIMEOUT},
    {HUDIC_OPT_STORAGE_CA_FILE},
    {HUDIC_OPT_STORAGE_CONTAINER_ENDPOINT},
};

static const char *find_known(const char *key) {
    for (size_t row = 0; row < HUDIC_COUNT_OF(known_keys); row++)
        for (const char *const *spelling = known_keys[row]; *spelling; spelling++)
            if (strcmp(key, *spelling) == 0) return known_keys[row][0];
    return NULL;
}

const char *hudic_option_key_name(const char *key) {
    const char *known = find_known(key);
    return known ? known : key;
}

/* `hudic.plugin.NAME.*` belong to plug-ins, and a class name follows HUDIC_OPT_RULE_FOR. */
static bool is_in_open_family(const char *key) {
    static const char plugin[] = "hudic.plugin.";
    return hudic_text_starts_with(key, HUDIC_OPT_RULE_FOR) ||
           (hudic_text_starts_with(key, plugin) && strchr(key + sizeof plugin - 1, '.'));
}

hudic_status hudic_option_key_check(const char *key, hudic_error *err) {
    if (find_known(key) || is_in_open_family(key)) return HUDIC_OK;
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t row = 0; row < HUDIC_COUNT_OF(known_keys); row++) {
        for (const char *const *spelling = known_keys[row]; *spelling; spelling++) {
            size_t edits = hudic_text_distance(key, *spelling);
            if (edits >= fewest) continue;
            fewest = edits;
            nearest = *spelling;
        }
    }
    if (fewest > NEAR_MISS_EDITS && !hudic_text_starts_with(key, "hudic.")) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_INVALID, "unknown option %s; did you mean %s?", key, nearest);
}
