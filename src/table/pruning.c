#include "table/pruning.h"

#include "column/value_text.h"

/* What is known of one column in every row under a folder. */
typedef struct {
    size_t column;
    enum { IS_TEXT, GOES_ON, IS_NULL } kind; /* GOES_ON: the text, a slash, and anything */
    hudic_bytes text;
} fact;

typedef struct {
    const hudic_pruner *pruner;
    hudic_arena arena;
    fact facts[HUDIC_MAX_NESTING];
    size_t count;
} evidence;

static const fact *fact_about(const evidence *known, size_t column) {
    for (size_t i = 0; i < known->count; i++)
        if (known->facts[i].column == column) return &known->facts[i];
    return NULL;
}

/* A column of one row: the fact's value, or with GOES_ON its text followed by `tail`. */
static hudic_status fact_column(evidence *known, const fact *about, const char *tail,
                                hudic_column *out, hudic_error *err) {
    hudic_context *ctx = known->pruner->ctx;
    const hudic_field *field = &known->pruner->schema->children[about->column];
    HUDIC_TRY(hudic_column_init(ctx, field, out, err));
    if (about->kind == IS_NULL) return hudic_column_append_nulls(ctx, out, 1, err);
    if (field->type != HUDIC_TYPE_STRING)
        return hudic_column_append_parsed(ctx, out, about->text, err);
    size_t size = about->text.size, tail_size = about->kind == GOES_ON ? strlen(tail) : 0;
    uint8_t *text = hudic_arena_alloc(&known->arena, size + tail_size, 1);
    if (!text) return hudic_no_memory(ctx, err);
    memcpy(text, about->text.data, size);
    memcpy(text + size, tail, tail_size);
    return hudic_column_append_value(ctx, out, text, size + tail_size, err);
}

static hudic_status fact_zones(void *state, const hudic_path *path, hudic_zones *out,
                               hudic_error *err) {
    evidence *known = state;
    const fact *about = path->depth == 1 ? fact_about(known, path->steps[0]) : NULL;
    if (!about) return HUDIC_OK;
    hudic_context *ctx = known->pruner->ctx;
    hudic_zones zones = {.count = 1,
                         .ends = hudic_alloc(ctx, 1, sizeof *zones.ends),
                         .null_counts = hudic_alloc(ctx, 1, sizeof *zones.null_counts)};
    hudic_status status = zones.ends && zones.null_counts
                              ? fact_column(known, about, "/", &zones.min, err)
                              : hudic_no_memory(ctx, err);
    if (status == HUDIC_OK) status = fact_column(known, about, "/\xff", &zones.max, err);
    if (status != HUDIC_OK) {
        hudic_zones_release(&zones);
        return status;
    }
    *zones.ends = 1;
    *zones.null_counts = about->kind == IS_NULL;
    *out = zones;
    return HUDIC_OK;
}

/* Bounds cannot decide everything, a LIKE for one, so a term whose values are all known is run. */
static hudic_status run_terms(evidence *known, const hudic_column *const *columns, bool *possible,
                              hudic_error *err) {
    const hudic_pruner *pruner = known->pruner;
    for (size_t i = 0; *possible && i < hudic_predicate_term_count(pruner->predicate); i++) {
        const hudic_predicate *term = hudic_predicate_term(pruner->predicate, i);
        size_t count, have = 0;
        const size_t *reads = hudic_predicate_columns(term, &count);
        while (have < count && columns[reads[have]])
            have++;
        if (have < count) continue;
        uint8_t passes[1 + HUDIC_SLACK];
        HUDIC_TRY(hudic_predicate_test(pruner->ctx, term, columns, 1, passes, err));
        *possible = passes[0];
    }
    return HUDIC_OK;
}

static hudic_status test_values(evidence *known, bool *possible, hudic_error *err) {
    const hudic_column **columns =
        hudic_arena_alloc(&known->arena, known->pruner->schema->child_count, sizeof(void *));
    hudic_column *values = hudic_arena_alloc(&known->arena, known->count, sizeof *values);
    if (!columns || !values) return hudic_no_memory(known->arena.ctx, err);
    hudic_status status = HUDIC_OK;
    for (size_t i = 0; status == HUDIC_OK && i < known->count; i++) {
        if (known->facts[i].kind == GOES_ON) continue;
        status = fact_column(known, &known->facts[i], "", &values[i], err);
        columns[known->facts[i].column] = &values[i];
    }
    if (status == HUDIC_OK) status = run_terms(known, columns, possible, err);
    for (size_t i = 0; i < known->count; i++)
        hudic_column_release(&values[i]);
    return status;
}

/* Sets `*keep` if a row that fits the facts could pass, and otherwise leaves it. */
static hudic_status consider(evidence *known, bool *keep, hudic_error *err) {
    if (*keep) return HUDIC_OK;
    const hudic_pruner *pruner = known->pruner;
    hudic_row_range *ranges = NULL;
    size_t count = 0;
    HUDIC_TRY(hudic_predicate_prune(pruner->ctx, pruner->predicate, 1, fact_zones, known, &ranges,
                                    &count, err));
    hudic_free(ranges);
    *keep = count > 0;
    return *keep ? test_values(known, keep, err) : HUDIC_OK;
}

static bool is_default_name(hudic_bytes text) {
    return !hudic_bytes_compare(text, hudic_bytes_of(HUDIC_DEFAULT_PARTITION)) ||
           !hudic_bytes_compare(text, hudic_bytes_of(HUDIC_OLD_DEFAULT_PARTITION));
}

/* Tries each thing that the last fact's text may stand for. */
static hudic_status consider_last(evidence *known, bool may_go_on, bool may_be_default, bool *keep,
                                  hudic_error *err) {
    fact *last = &known->facts[known->count - 1];
    *keep = false;
    HUDIC_TRY(consider(known, keep, err));
    last->kind = GOES_ON;
    if (may_go_on) HUDIC_TRY(consider(known, keep, err));
    if (!may_be_default) return HUDIC_OK;
    *last = (fact){last->column, IS_TEXT, hudic_bytes_of("")};
    HUDIC_TRY(consider(known, keep, err));
    last->kind = IS_NULL;
    return consider(known, keep, err);
}

/* Only the one spelling that a writer gives a value proves that value. */
static hudic_status is_canonical(hudic_context *ctx, const hudic_field *field, hudic_bytes text,
                                 bool *canonical, hudic_error *err) {
    hudic_column value;
    HUDIC_TRY(hudic_column_init(ctx, field, &value, err));
    hudic_status status = hudic_column_append_parsed(ctx, &value, text, err);
    char spelt[HUDIC_VALUE_TEXT_MAX];
    *canonical = status == HUDIC_OK && !hudic_column_is_null(&value, 0) &&
                 hudic_value_text(&value, 0, spelt) == text.size &&
                 !memcmp(spelt, text.data, text.size);
    hudic_column_release(&value);
    return status == HUDIC_INVALID ? HUDIC_OK : status;
}

static bool is_spelt_exactly(hudic_type type) {
    return type == HUDIC_TYPE_INT32 || type == HUDIC_TYPE_INT64 || type == HUDIC_TYPE_DATE ||
           type == HUDIC_TYPE_BOOL;
}

/* Whether the filter reads a column that follows the path. */
static bool can_decide_by(const hudic_pruner *pruner, size_t column) {
    size_t count;
    const size_t *columns = hudic_predicate_columns(pruner->predicate, &count);
    for (size_t i = 0; i < count; i++)
        if (columns[i] == column) return !pruner->may_stray || !pruner->may_stray[column];
    return false;
}

/* Adds the fact that the `size` bytes at `part` of a path prove of a field, if they prove any. */
static hudic_status add_fact(evidence *known, const char *name, size_t column, const char *part,
                             size_t size, hudic_error *err) {
    const hudic_pruner *pruner = known->pruner;
    const hudic_field *field = &pruner->schema->children[column];
    bool is_text = field->type == HUDIC_TYPE_STRING;
    if (!is_text && !is_spelt_exactly(field->type)) return HUDIC_OK;
    char *text = hudic_arena_text(&known->arena, part, size);
    if (!text) return hudic_no_memory(pruner->ctx, err);
    const char *labelled = hudic_skip_partition_label(text, name);
    if (is_text && pruner->partitioning->hive_style != (labelled != NULL)) return HUDIC_OK;
    if (labelled) text += labelled - text;
    size = strlen(text);
    if (strchr(text, '%')) {
        if (!pruner->partitioning->url_encoded || strchr(text, '/')) return HUDIC_OK;
        size = hudic_percent_decode(text, size);
    }
    fact found = {column, IS_TEXT, {(const uint8_t *)text, size}};
    bool proves = size > 0;
    if (!is_text && is_default_name(found.text))
        found.kind = IS_NULL;
    else if (!is_text)
        HUDIC_TRY(is_canonical(pruner->ctx, field, found.text, &proves, err));
    if (proves) known->facts[known->count++] = found;
    return HUDIC_OK;
}

static size_t count_slashes(const char *path) {
    size_t count = 0;
    for (; *path; path++)
        count += *path == '/';
    return count;
}

static bool may_hold_slash(const hudic_pruner *pruner, size_t column) {
    return !pruner->partitioning->url_encoded &&
           (column == HUDIC_NO_FIELD || !is_spelt_exactly(pruner->schema->children[column].type));
}

/* Without URL encoding a value may hold slashes. Then a segment is a whole value only if the path
 * is whole and has a segment for each field, or if the next field's label follows. */
static hudic_status test_fields(evidence *known, const char *path, bool is_partition, bool *keep,
                                hudic_error *err) {
    const hudic_pruner *pruner = known->pruner;
    const hudic_partitioning *partitioning = pruner->partitioning;
    size_t fields = partitioning->field_count, segments = count_slashes(path) + 1;
    if (is_partition && segments < fields) return HUDIC_OK;
    bool is_aligned = is_partition && (segments == fields || fields == 1);
    for (size_t i = 0; i < fields; i++) {
        size_t column = hudic_field_find(pruner->schema, partitioning->fields[i], 0);
        size_t size = i + 1 < fields ? strcspn(path, "/") : strlen(path);
        bool is_last = !path[size], is_open = !is_aligned && may_hold_slash(pruner, column);
        if (!is_last && is_open &&
            !(partitioning->hive_style &&
              hudic_skip_partition_label(path + size + 1, partitioning->fields[i + 1])))
            break;
        size_t before = known->count;
        if (can_decide_by(pruner, column))
            HUDIC_TRY(add_fact(known, partitioning->fields[i], column, path, size, err));
        if (known->count > before && pruner->schema->children[column].type == HUDIC_TYPE_STRING) {
            bool may_be_default = is_default_name(known->facts[before].text);
            if (is_last) return consider_last(known, is_open, may_be_default, keep, err);
            if (may_be_default) known->count--;
        }
        if (is_last) break;
        path += size + 1;
    }
    if (!known->count) return HUDIC_OK;
    *keep = false;
    return consider(known, keep, err);
}

static hudic_status test_meta_column(evidence *known, const char *path, bool is_partition,
                                     bool *keep, hudic_error *err) {
    size_t column = hudic_field_find(known->pruner->schema, "_hoodie_partition_path", 0);
    if (!can_decide_by(known->pruner, column)) return HUDIC_OK;
    known->facts[0] = (fact){column, IS_TEXT, hudic_bytes_of(path)};
    known->count = 1;
    return consider_last(known, !is_partition, false, keep, err);
}

hudic_status hudic_pruner_test(const hudic_pruner *pruner, const char *path, bool is_partition,
                               bool *keep, hudic_error *err) {
    *keep = true;
    if (!pruner || !pruner->predicate || !*path) return HUDIC_OK;
    evidence known = {.pruner = pruner, .arena = {.ctx = pruner->ctx}};
    hudic_status status = HUDIC_OK;
    if (pruner->partitioning->spells_values)
        status = test_fields(&known, path, is_partition, keep, err);
    if (status == HUDIC_OK && *keep && pruner->has_meta_fields)
        status = test_meta_column(&known, path, is_partition, keep, err);
    hudic_arena_release(&known.arena);
    return status;
}
