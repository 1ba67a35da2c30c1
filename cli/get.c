/* The get command: a scan with a filter on the key, which the library turns into a lookup. */
#include "keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_FIELD = 64 };

/* A key field may be a member of a struct, as in `customer.id`. */
static hudic_status push_field(hudic_filter_builder *builder, const char *field, hudic_error *err) {
    char *path = strdup(field), *rest = path;
    if (!path) return CLI_NO_MEMORY(err);
    const char *names[DEEPEST_FIELD];
    size_t depth = 0;
    while (rest && depth < DEEPEST_FIELD)
        names[depth++] = strsep(&rest, ".");
    hudic_filter_push_column(builder, names, depth);
    free(path);
    return HUDIC_OK;
}

static hudic_status push_in_list(hudic_filter_builder *builder, const char *field,
                                 const cli_list *values, hudic_error *err) {
    CLI_TRY(push_field(builder, field, err));
    for (size_t i = 0; i < values->count; i++)
        hudic_filter_push_text(builder, values->items[i], strlen(values->items[i]));
    hudic_filter_apply(builder, HUDIC_FILTER_IN, values->count + 1);
    return HUDIC_OK;
}

static hudic_status push_tuple(hudic_filter_builder *builder, const cli_list *fields,
                               const char *const *values, hudic_error *err) {
    for (size_t i = 0; i < fields->count; i++) {
        CLI_TRY(push_field(builder, fields->items[i], err));
        if (values[i]) hudic_filter_push_text(builder, values[i], strlen(values[i]));
        hudic_filter_apply(builder, values[i] ? HUDIC_FILTER_EQ : HUDIC_FILTER_IS_NULL,
                           values[i] ? 2 : 1);
    }
    hudic_filter_apply(builder, HUDIC_FILTER_AND, fields->count);
    return HUDIC_OK;
}

static hudic_status push_keys(hudic_filter_builder *builder, const cli_keys *keys,
                              hudic_error *err) {
    size_t terms = 0;
    if (keys->record_keys.count) {
        CLI_TRY(push_in_list(builder, CLI_RECORD_KEY, &keys->record_keys, err));
        terms++;
    }
    if (keys->tuples.count && keys->fields.count == 1) {
        CLI_TRY(push_in_list(builder, keys->fields.items[0], &keys->tuples, err));
        terms++;
    } else {
        for (size_t at = 0; at < keys->tuples.count; at += keys->fields.count, terms++)
            CLI_TRY(push_tuple(builder, &keys->fields, keys->tuples.items + at, err));
    }
    hudic_filter_apply(builder, HUDIC_FILTER_OR, terms);
    return HUDIC_OK;
}

hudic_status hudic_cli_keys_filter(const cli_keys *keys, hudic_filter **out, hudic_error *err) {
    hudic_filter_builder *builder;
    CLI_TRY(hudic_filter_builder_create(&builder, err));
    hudic_status status = push_keys(builder, keys, err);
    if (status == HUDIC_OK) status = hudic_filter_builder_finish(builder, out, err);
    hudic_filter_builder_release(builder);
    return status;
}

static int compare_keys(const void *left, const void *right, void *width) {
    const char *const *a = left, *const *b = right;
    int order = 0;
    for (size_t i = 0; i < *(const size_t *)width && !order; i++)
        order = a[i] && b[i] ? strcmp(a[i], b[i]) : !b[i] - !a[i];
    return order;
}

/* Sorts a list in which each key has `width` values. */
static size_t count_distinct(cli_list *list, size_t width) {
    if (!list->count) return 0;
    qsort_r(list->items, list->count / width, width * sizeof *list->items, compare_keys, &width);
    size_t distinct = 1;
    for (size_t at = width; at < list->count; at += width)
        distinct += compare_keys(list->items + at - width, list->items + at, &width) != 0;
    return distinct;
}

/* A mistyped key, or a list in a form that we misread, should not pass for a deleted record. */
static void mention_missing_keys(const cli_call *call, cli_keys *keys) {
    static const cli_flag_id narrowing[] = {FLAG_WHERE, FLAG_LIMIT, FLAG_SINCE, FLAG_STATS};
    for (size_t i = 0; i < CLI_COUNT(narrowing); i++)
        if (hudic_cli_value(call, narrowing[i])) return;
    size_t asked =
        count_distinct(&keys->record_keys, 1) + count_distinct(&keys->tuples, keys->fields.count);
    if (call->rows_written >= asked) return;
    fprintf(stderr, "hudic: found %" PRIu64 " record%s for %zu key%s\n", call->rows_written,
            call->rows_written == 1 ? "" : "s", asked, asked == 1 ? "" : "s");
}

static hudic_status look_up(cli_call *call, cli_query *query, cli_keys *keys, hudic_error *err) {
    CLI_TRY(hudic_cli_keys_open(query->table, keys, err));
    for (size_t i = 1; i < call->operands.count; i++)
        CLI_TRY(hudic_cli_keys_add(keys, call->operands.items[i], err));
    const cli_list *files = &call->values[FLAG_KEYS_FROM];
    for (size_t i = 0; i < files->count; i++)
        CLI_TRY(hudic_cli_keys_load(keys, files->items[i], err));
    hudic_filter *filter;
    CLI_TRY(hudic_cli_keys_filter(keys, &filter, err));
    CLI_TRY(hudic_cli_query_narrow(query, filter, err));
    CLI_TRY(hudic_cli_query_run(call, query, err));
    mention_missing_keys(call, keys);
    return HUDIC_OK;
}

hudic_status hudic_cli_get(cli_call *call, hudic_error *err) {
    if (call->operands.count == 1 && !hudic_cli_value(call, FLAG_KEYS_FROM))
        return CLI_FAIL(err, HUDIC_INVALID, "get needs a KEY or --keys-from FILE");
    cli_query query;
    cli_keys keys = {0};
    hudic_status status = hudic_cli_query_open(call, &query, err);
    if (status == HUDIC_OK) status = look_up(call, &query, &keys, err);
    hudic_cli_keys_close(&keys);
    hudic_cli_query_close(&query);
    return status;
}
