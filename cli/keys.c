/* What a table's keys are made of, and the forms in which one can be typed. */
#include "keys.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

hudic_status hudic_cli_keys_own(cli_keys *keys, char *text, hudic_error *err) {
    hudic_status status = text ? hudic_cli_append(&keys->owned, NULL, err) : CLI_NO_MEMORY(err);
    if (status == HUDIC_OK)
        keys->owned.items[keys->owned.count - 1] = text;
    else
        free(text);
    return status;
}

static hudic_status find_record_key(const hudic_table *table, cli_keys *keys, hudic_error *err) {
    struct ArrowSchema schema;
    CLI_TRY(hudic_table_schema(table, &schema, err));
    for (int64_t i = 0; i < schema.n_children; i++)
        keys->has_record_key |= strcmp(schema.children[i]->name, CLI_RECORD_KEY) == 0;
    schema.release(&schema);
    return HUDIC_OK;
}

/* The text between `open` and `close` in a member's value, or NULL. The members that we read hold
 * Avro and Java names, which have no escapes and no brackets. */
static const char *find_member(const char *json, const char *quoted_name, char open, char close,
                               size_t *size) {
    const char *value = strstr(json, quoted_name);
    if (!value) return NULL;
    value += strlen(quoted_name);
    value += strspn(value, " ");
    if (*value != open) return NULL;
    *size = (size_t)(strchrnul(value + 1, close) - (value + 1));
    return *size ? value + 1 : NULL;
}

/* Hudi's complex and custom generators, as a class or a type. Whether they put the name before a
 * lone value depends on the writer's release. A user's class may make any key, whatever its name.
 */
static bool may_name_fields(const char *info) {
    static const char *const starts[] = {"org.apache.hudi.keygen.Complex", "COMPLEX",
                                         "org.apache.hudi.keygen.Custom", "CUSTOM"};
    size_t size;
    const char *generator = find_member(info, "\"key_generator\":", '"', '"', &size);
    for (size_t i = 0; generator && i < CLI_COUNT(starts); i++)
        if (strncmp(generator, starts[i], strlen(starts[i])) == 0) return true;
    return false;
}

static hudic_status take_key_fields(const char *info, cli_keys *keys, hudic_error *err) {
    size_t size;
    const char *list = find_member(info, "\"key_fields\":", '[', ']', &size);
    if (!list) return HUDIC_OK;
    keys->may_name_fields = may_name_fields(info);
    char *names = strndup(list, size);
    CLI_TRY(hudic_cli_keys_own(keys, names, err));
    return hudic_cli_split_line(&names, ',', &keys->fields, err);
}

hudic_status hudic_cli_keys_open(const hudic_table *table, cli_keys *keys, hudic_error *err) {
    *keys = (cli_keys){0};
    CLI_TRY(find_record_key(table, keys, err));
    char *info;
    CLI_TRY(hudic_table_describe(table, "info", &info, err));
    hudic_status status = take_key_fields(info, keys, err);
    hudic_free(info);
    if (status == HUDIC_OK && !keys->has_record_key && !keys->fields.count)
        return CLI_FAIL(err, HUDIC_INVALID, "there are no record keys here; use scan --where");
    return status;
}

void hudic_cli_keys_close(cli_keys *keys) {
    for (size_t i = 0; i < keys->owned.count; i++)
        free((char *)keys->owned.items[i]);
    free(keys->owned.items);
    free(keys->fields.items);
    free(keys->record_keys.items);
    free(keys->tuples.items);
}

size_t hudic_cli_keys_field(const cli_keys *keys, const char *name, size_t size) {
    for (size_t field = 0; field < keys->fields.count; field++) {
        const char *known = keys->fields.items[field];
        if (strlen(known) == size && strncasecmp(known, name, size) == 0) return field;
    }
    return SIZE_MAX;
}

/* The key field that `text` starts with, followed by `sign`; or SIZE_MAX. */
static size_t leading_field(const cli_keys *keys, const char *text, char sign) {
    size_t size = strcspn(text, ":=,");
    return text[size] == sign ? hudic_cli_keys_field(keys, text, size) : SIZE_MAX;
}

/* A value may hold commas: it ends only where the next field starts. Returns that, or NULL. */
static char *end_value(const cli_keys *keys, char *value, char sign) {
    for (char *comma = strchr(value, ','); comma; comma = strchr(comma + 1, ',')) {
        char *next = comma + 1 + strspn(comma + 1, " ");
        if (leading_field(keys, next, sign) == SIZE_MAX) continue;
        *comma = '\0';
        return next;
    }
    return NULL;
}

/* Fills `tuple` from FIELD=VALUE,... in place, if that names each key field once. */
static bool split_pairs(const cli_keys *keys, char *text, char sign, const char **tuple) {
    size_t found = 0;
    for (; text; found++) {
        size_t field = leading_field(keys, text, sign);
        if (field == SIZE_MAX || tuple[field]) return false;
        char *value = strchr(text, sign) + 1;
        tuple[field] = value;
        text = end_value(keys, value, sign);
    }
    return found == keys->fields.count;
}

static hudic_status add_by_field(cli_keys *keys, const char *key, char sign, hudic_error *err) {
    char *text = strdup(key);
    CLI_TRY(hudic_cli_keys_own(keys, text, err));
    for (size_t field = 0; field < keys->fields.count; field++)
        CLI_TRY(hudic_cli_append(&keys->tuples, NULL, err));
    const char **tuple = keys->tuples.items + keys->tuples.count - keys->fields.count;
    if (!split_pairs(keys, text, sign, tuple))
        return CLI_FAIL(
            err, HUDIC_INVALID,
            "the key '%.200s' must give each of %zu fields once, as %s=VALUE,%s=VALUE%s", key,
            keys->fields.count, keys->fields.items[0], keys->fields.items[1],
            keys->fields.count > 2 ? ",..." : "");
    for (size_t field = 0; field < keys->fields.count && sign == ':'; field++) {
        if (strcmp(tuple[field], "__empty__") == 0)
            tuple[field] = "";
        else if (strcmp(tuple[field], "__null__") == 0)
            tuple[field] = NULL;
    }
    return HUDIC_OK;
}

hudic_status hudic_cli_keys_add(cli_keys *keys, const char *key, hudic_error *err) {
    bool composite = keys->fields.count > 1;
    if (composite && leading_field(keys, key, '=') != SIZE_MAX)
        return add_by_field(keys, key, '=', err);
    if (!composite && keys->may_name_fields) {
        bool named = leading_field(keys, key, ':') != SIZE_MAX;
        return hudic_cli_append(&keys->tuples, named ? strchr(key, ':') + 1 : key, err);
    }
    /* What cannot be a stored key has its fields in another order, or is a mistake to point out. */
    bool may_be_stored = !keys->may_name_fields || leading_field(keys, key, ':') == 0;
    if (keys->has_record_key && may_be_stored)
        return hudic_cli_append(&keys->record_keys, key, err);
    return composite ? add_by_field(keys, key, ':', err)
                     : hudic_cli_append(&keys->tuples, key, err);
}
