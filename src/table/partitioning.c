#include "table/partitioning.h"

#include "column/value_text.h"

static bool generator_spells_values(const hudic_properties *properties) {
    static const char *const plain[] = {
        "SIMPLE",
        "SIMPLE_AVRO",
        "COMPLEX",
        "COMPLEX_AVRO",
        "org.apache.hudi.keygen.SimpleKeyGenerator",
        "org.apache.hudi.keygen.SimpleAvroKeyGenerator",
        "org.apache.hudi.keygen.ComplexKeyGenerator",
        "org.apache.hudi.keygen.ComplexAvroKeyGenerator",
    };
    const char *type = hudic_property_text(properties, "hoodie.table.keygenerator.type", "");
    const char *name = hudic_property_text(properties, "hoodie.table.keygenerator.class", type);
    for (size_t i = 0; i < HUDIC_COUNT_OF(plain); i++)
        if (hudic_text_equal_fold(name, plain[i])) return true;
    return false;
}

hudic_status hudic_partitioning_read(hudic_arena *arena, const hudic_properties *properties,
                                     hudic_partitioning *out, hudic_error *err) {
#define WRITE_FLAG(key) hudic_property_flag(properties, "hoodie.datasource.write." key, false)
    const char *version = hudic_property_text(properties, "hoodie.table.version", "");
    *out = (hudic_partitioning){
        .hive_style = WRITE_FLAG("hive_style_partitioning"),
        .url_encoded = WRITE_FLAG("partitionpath.urlencode"),
        .drops_columns = WRITE_FLAG("drop.partition.columns"),
        .slashes_in_dates = WRITE_FLAG("slash.separated.date.partitioning"),
        .has_old_default = !strcmp(version, "3") || !strcmp(version, "4"),
    };
#undef WRITE_FLAG
    out->spells_values = !out->slashes_in_dates && generator_spells_values(properties);

    const char **fields;
    const char *list = hudic_property_text(properties, "hoodie.table.partition.fields", NULL);
    HUDIC_TRY(hudic_text_split(arena, list, ',', &fields, &out->field_count, err));
    if (out->field_count > HUDIC_MAX_NESTING)
        return HUDIC_FAIL(err, HUDIC_TOO_LARGE, "more than the limit of %d partition fields",
                          HUDIC_MAX_NESTING);
    for (size_t i = 0; i < out->field_count; i++) { /* drop :SIMPLE and :TIMESTAMP */
        fields[i] = hudic_arena_text(arena, fields[i], strcspn(fields[i], ":"));
        if (!fields[i]) return hudic_no_memory(arena->ctx, err);
    }
    out->fields = fields;
    return HUDIC_OK;
}

const char *hudic_skip_partition_label(const char *text, const char *field) {
    size_t size = strlen(field);
    return !strncmp(text, field, size) && text[size] == '=' ? text + size + 1 : NULL;
}

size_t hudic_percent_decode(char *text, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        int high = text[i] == '%' && i + 2 < size ? hudic_hex_digit(text[i + 1]) : -1;
        int low = high < 0 ? -1 : hudic_hex_digit(text[i + 2]);
        text[kept++] = (char)(low < 0 ? text[i] : high << 4 | low);
        if (low >= 0) i += 2;
    }
    return kept;
}

static size_t count_segments(const char *path) {
    size_t count = 1;
    for (; *path; path++)
        count += *path == '/';
    return count;
}

/* Where the value at `text` ends. If values hold slashes, only the next field's label tells. */
static const char *end_of_value(const char *text, const char *next_field, bool needs_label) {
    if (!next_field) return text + strlen(text);
    const char *slash = strchr(text, '/');
    while (needs_label && slash && !hudic_skip_partition_label(slash + 1, next_field))
        slash = strchr(slash + 1, '/');
    return slash;
}

static bool find_value(const hudic_partitioning *partitioning, const char *path, size_t field,
                       hudic_bytes *value) {
    size_t count = partitioning->field_count;
    bool needs_label = count_segments(path) != count;
    for (size_t i = 0;; i++) {
        const char *next_field = i + 1 < count ? partitioning->fields[i + 1] : NULL;
        const char *end = end_of_value(path, next_field, needs_label);
        if (!end) return false;
        if (i == field) {
            const char *start = hudic_skip_partition_label(path, partitioning->fields[i]);
            if (!start || start > end) start = path;
            *value = (hudic_bytes){(const uint8_t *)start, (size_t)(end - start)};
            return true;
        }
        path = end + 1;
    }
}

static bool stands_for_null(const hudic_partitioning *partitioning, hudic_bytes value) {
    return !value.size || !hudic_bytes_compare(value, hudic_bytes_of(HUDIC_DEFAULT_PARTITION)) ||
           (partitioning->has_old_default &&
            !hudic_bytes_compare(value, hudic_bytes_of(HUDIC_OLD_DEFAULT_PARTITION)));
}

hudic_status hudic_partitioning_value(hudic_context *ctx, const hudic_partitioning *partitioning,
                                      const char *path, size_t field, hudic_column *out,
                                      hudic_error *err) {
    const char *name = partitioning->fields[field];
    hudic_bytes value;
    if (!find_value(partitioning, path, field, &value))
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                          "the files lack column '%s', and the partition path '%s' does not have "
                          "one folder for each partition field",
                          name, path);
    if (stands_for_null(partitioning, value)) return hudic_column_append_nulls(ctx, out, 1, err);

    char *text = hudic_alloc(ctx, value.size, 1);
    if (!text) return hudic_no_memory(ctx, err);
    memcpy(text, value.data, value.size);
    if (!memchr(text, '/', value.size)) {
        value.size = hudic_percent_decode(text, value.size);
    } else if (partitioning->slashes_in_dates) {
        for (size_t i = 0; i < value.size; i++)
            if (text[i] == '/') text[i] = '-';
    }
    value.data = (const uint8_t *)text;
    bool is_text = hudic_is_utf8(value.data, value.size);
    hudic_status status = hudic_type_is_nested(out->field->type) ||
                                  (out->field->type == HUDIC_TYPE_STRING && !is_text)
                              ? HUDIC_INVALID
                              : hudic_column_append_parsed(ctx, out, value, err);
    hudic_free(text);
    if (status != HUDIC_INVALID) return status;
    return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                      "the files lack column '%s', and the partition path '%s' does not spell a "
                      "value of type %s",
                      name, path, hudic_field_label(out->field).text);
}
