#include "table/config.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

#include "table/names.h"

enum { OLDEST_VERSION = 3, NEWEST_VERSION = 9, MAX_PROPERTIES_SIZE = 1 << 20 };

/* A writer deletes and rewrites the file, so a reader can meet any part of it. */
static hudic_status check_whole(const hudic_properties *properties, hudic_error *err) {
    const char *name = hudic_property_text(properties, "hoodie.table.name", NULL);
    if (!name) return HUDIC_FAIL(err, HUDIC_CORRUPT, "it lacks hoodie.table.name");
    const char *stored = hudic_property_text(properties, "hoodie.table.checksum", NULL);
    if (!stored) return HUDIC_OK;
    const char *database = hudic_property_text(properties, "hoodie.database.name", "");
    uint32_t crc = libdeflate_crc32(0, database, strlen(database));
    crc = libdeflate_crc32(libdeflate_crc32(crc, ".", 1), name, strlen(name));
    char computed[16];
    snprintf(computed, sizeof computed, "%" PRIu32, crc);
    if (!strcmp(stored, computed)) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_CORRUPT,
                      "hoodie.table.checksum is %s, but the names of the database and the table "
                      "give %s; if they were changed on purpose, correct the checksum",
                      stored, computed);
}

static hudic_status read_properties(hudic_arena *arena, hudic_store *store, const char *path,
                                    hudic_properties *out, hudic_error *err) {
    hudic_buffer file = {.ctx = arena->ctx};
    hudic_status status = hudic_store_read_all(store, path, MAX_PROPERTIES_SIZE, &file, err);
    if (status == HUDIC_OK)
        status = hudic_properties_parse(arena, (hudic_bytes){file.data, file.size}, out, err);
    hudic_buffer_release(&file);
    HUDIC_TRY(status);
    HUDIC_TRY_CTX(check_whole(out, err), err, "%s/%s", hudic_store_location(store), path);
    return HUDIC_OK;
}

static hudic_status read_any_copy(hudic_arena *arena, hudic_store *store, hudic_properties *out,
                                  hudic_error *err) {
    static const char *const attempts[] = {HUDIC_PROPERTIES_PATH, HUDIC_PROPERTIES_PATH ".backup",
                                           HUDIC_PROPERTIES_PATH, HUDIC_PROPERTIES_PATH ".backup"};
    hudic_status worst = HUDIC_NOT_FOUND;
    for (size_t i = 0; i < HUDIC_COUNT_OF(attempts); i++) {
        hudic_error fault;
        hudic_status status = read_properties(arena, store, attempts[i], out, &fault);
        if (status == HUDIC_OK) return HUDIC_OK;
        bool may_pass = status == HUDIC_NOT_FOUND || status == HUDIC_CORRUPT;
        if (i == 0 || !may_pass || (worst == HUDIC_NOT_FOUND && status != worst)) {
            worst = status;
            if (err) *err = fault;
        }
        if (!may_pass) break;
    }
    return worst;
}

static hudic_status read_version(hudic_config *config, hudic_error *err) {
    const char *text = hudic_property_text(&config->properties, HUDIC_VERSION_PROPERTY, "0");
    size_t digits = hudic_count_digits(text);
    config->version = digits < 4 && !text[digits] ? (int)strtol(text, NULL, 10) : -1;
    if (config->version < OLDEST_VERSION || config->version > NEWEST_VERSION)
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                          "table version %s is not supported; hudic reads versions %d to %d", text,
                          OLDEST_VERSION, NEWEST_VERSION);
    const char *layout = hudic_property_text(&config->properties, "hoodie.timeline.layout.version",
                                             config->version >= 8 ? "2" : "1");
    if (strcmp(layout, "1") != 0 && strcmp(layout, "2") != 0)
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                          "timeline layout %s is not supported; hudic reads layouts 1 and 2",
                          layout);
    config->layout = *layout - '0';
    return HUDIC_OK;
}

static hudic_status check_kind(const hudic_properties *properties, hudic_error *err) {
    const char *format = hudic_property_text(properties, "hoodie.table.format", "native");
    if (!hudic_text_equal_fold(format, "native"))
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                          "the table format '%s' is not supported; hudic reads Hudi's native one",
                          format);
    const char *type = hudic_property_text(properties, "hoodie.table.type", "COPY_ON_WRITE");
    if (!hudic_text_equal_fold(type, "COPY_ON_WRITE") &&
        !hudic_text_equal_fold(type, "MERGE_ON_READ"))
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED, "the table type '%s' is not supported", type);
    return HUDIC_OK;
}

static hudic_status read_folder(hudic_arena *arena, const hudic_properties *properties,
                                const char *parent, const char *key, const char *otherwise,
                                const char **out, hudic_error *err) {
    char *name;
    hudic_bytes text = hudic_bytes_of(hudic_property_text(properties, key, otherwise));
    HUDIC_TRY_CTX(hudic_path_adopt(arena, text, &name, err), err, "%s", key);
    *out = hudic_path_join(arena, parent, name);
    return *out ? HUDIC_OK : hudic_no_memory(arena->ctx, err);
}

static hudic_status interpret(hudic_arena *arena, hudic_config *config, hudic_error *err) {
    const hudic_properties *properties = &config->properties;
    HUDIC_TRY(read_version(config, err));
    HUDIC_TRY(check_kind(properties, err));
    config->has_meta_fields = hudic_property_flag(properties, "hoodie.populate.meta.fields", true);
    config->timeline_is_utc = hudic_text_equal_fold(
        hudic_property_text(properties, "hoodie.table.timeline.timezone", ""), "UTC");
    HUDIC_TRY(hudic_partitioning_read(arena, properties, &config->partitioning, err));
    if (config->layout == 1) {
        config->timeline_folder = HUDIC_META_FOLDER;
        return read_folder(arena, properties, HUDIC_META_FOLDER, "hoodie.archivelog.folder",
                           "archived", &config->archive_folder, err);
    }
    HUDIC_TRY(read_folder(arena, properties, HUDIC_META_FOLDER, "hoodie.timeline.path", "timeline",
                          &config->timeline_folder, err));
    return read_folder(arena, properties, config->timeline_folder, "hoodie.timeline.history.path",
                       "history", &config->archive_folder, err);
}

hudic_status hudic_config_read(hudic_arena *arena, hudic_store *store, hudic_config *out,
                               hudic_error *err) {
    *out = (hudic_config){0};
    HUDIC_TRY(read_any_copy(arena, store, &out->properties, err));
    HUDIC_TRY_CTX(interpret(arena, out, err), err, "%s/%s", hudic_store_location(store),
                  HUDIC_PROPERTIES_PATH);
    return HUDIC_OK;
}
