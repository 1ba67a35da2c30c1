#include "table/overrides.h"

#include "base/options.h"
#include "base/text.h"
#include "merge/rules/builtin.h"

#define ORDERING "hoodie.table.ordering.fields"
#define PRECOMBINE "hoodie.table.precombine.field"

/* The option's value, unless it is only the table's own. */
static const char *given(const hudic_properties *stored, const hudic_plan *plan, const char *key) {
    const char *value = hudic_options_get(plan->options, key);
    return value && strcmp(value, hudic_property_text(stored, key, "")) != 0 ? value : NULL;
}

static hudic_status need_columns(hudic_arena *scratch, const hudic_field *schema, const char *list,
                                 const char *source, hudic_error *err) {
    const char **names;
    size_t count, column;
    hudic_path path;
    HUDIC_TRY(hudic_text_split(scratch, list, ',', &names, &count, err));
    for (size_t i = 0; schema->child_count && i < count; i++)
        if (!hudic_field_find_path(schema, names[i], &path))
            HUDIC_TRY_CTX(hudic_field_lookup(schema, names[i], &column, err), err, "%s", source);
    return HUDIC_OK;
}

/* The setting has two names, and the table's use of one must not outrank the user's of the other.
 */
static hudic_status settle_ordering(hudic_arena *scratch, const hudic_properties *stored,
                                    hudic_plan *plan, hudic_error *err) {
    bool has_new_name = given(stored, plan, ORDERING) != NULL;
    const char *key = has_new_name ? ORDERING : PRECOMBINE, *fields = given(stored, plan, key);
    HUDIC_TRY(need_columns(scratch, &plan->schema, fields, key, err));
    return fields && !has_new_name ? hudic_options_put(plan->options, ORDERING, fields, err)
                                   : HUDIC_OK;
}

hudic_status hudic_overrides_settle(hudic_arena *scratch, const hudic_properties *stored,
                                    hudic_plan *plan, hudic_error *err) {
    HUDIC_TRY(settle_ordering(scratch, stored, plan, err));
    HUDIC_TRY(need_columns(scratch, &plan->schema,
                           hudic_options_get(plan->options, HUDIC_OPT_DELETE_FIELD),
                           HUDIC_OPT_DELETE_FIELD, err));
    const char *name = hudic_options_get(plan->options, HUDIC_OPT_RULE);
    const hudic_builtin_rule *rule = name ? hudic_builtin_rule_named(name) : NULL;
    if (rule) HUDIC_TRY(need_columns(scratch, &plan->schema, rule->ordering_field, name, err));
    if (!given(stored, plan, "hoodie.table.recordkey.fields")) return HUDIC_OK;
    /* The table's generator did not make its keys of these fields, so no key follows from them. */
    HUDIC_TRY(hudic_options_put(plan->options, "hoodie.table.keygenerator.class", "", err));
    return hudic_options_put(plan->options, "hoodie.table.keygenerator.type", "", err);
}
