#include "support/mock_table.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define INSTANT_STEM "202601010000000"
#define DATA "bytes"
#define SCHEMA                                                                                     \
    "{'type':'record','name':'r','fields':[{'name':'id','type':'string'},"                         \
    "{'name':'s','type':'string'},{'name':'t','type':'string'},{'name':'n','type':'long'},"        \
    "{'name':'d','type':{'type':'int','logicalType':'date'}},{'name':'f','type':'double'},"        \
    "{'name':'ts','type':{'type':'long','logicalType':'timestamp-millis'}}]}"

char *mock_expand(const char *text) {
    hudic_buffer out = {0};
    for (; *text; text++) {
        if (*text == '@')
            hudic_buffer_append_text(&out, INSTANT_STEM);
        else
            hudic_buffer_append_byte(&out, (uint8_t)*text);
    }
    char *expanded;
    assert_int_equal(hudic_buffer_take_text(&out, &expanded, NULL), HUDIC_OK);
    return expanded;
}

static void full_path(const mock_table *table, const char *name, char out[512]) {
    const char *timeline = table->version >= 8 ? ".hoodie/timeline/" : ".hoodie/";
    bool is_instant = hudic_text_starts_with(name, INSTANT_STEM);
    snprintf(out, 512, "%s/%s%s", table->path, is_instant ? timeline : "", name);
}

static void write_file(const mock_table *table, const char *name, const char *text) {
    char path[512];
    full_path(table, name, path);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (; *text; text++)
        fputc(*text == '\'' ? '"' : *text, file);
    fclose(file);
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void remove_all(const char *path) {
    assert_int_equal(nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

mock_table mock_table_create(int version, const char *properties) {
    mock_table table = {"/tmp/hudic-mock-XXXXXX", version};
    assert_non_null(mkdtemp(table.path));
    char text[2048];
    snprintf(text, sizeof text,
             "hoodie.table.name=mock\nhoodie.table.type=MERGE_ON_READ\nhoodie.table.version=%d\n"
             "hoodie.table.recordkey.fields=id\nhoodie.table.keygenerator.type=COMPLEX\n"
             "hoodie.table.create.schema=" SCHEMA "\n%s",
             version, properties ? properties : "");
    write_file(&table, ".hoodie/hoodie.properties", text);
    return table;
}

void mock_table_remove(const mock_table *table) {
    remove_all(table->path);
}

static void write_data_file(const mock_table *table, const char *path) {
    const char *slash = strrchr(path, '/');
    char marker[256];
    snprintf(marker, sizeof marker, "%.*s.hoodie_partition_metadata",
             slash ? (int)(slash + 1 - path) : 0, path);
    write_file(table, marker, "");
    write_file(table, path, DATA);
}

static void write_commit(const mock_table *table, const char *name, char *files) {
    hudic_buffer stats = {0}, replaced = {0}, json = {0};
    char *rest;
    for (char *file = strtok_r(files, ",)", &rest); file; file = strtok_r(NULL, ",)", &rest)) {
        if (*file == '!') {
            hudic_buffer_printf(&replaced, "%s'%s'", replaced.size ? "," : "", file + 1);
            continue;
        }
        write_data_file(table, file);
        hudic_buffer_printf(&stats, "%s{'path':'%s','fileSizeInBytes':%zu,'numWrites':1}",
                            stats.size ? "," : "", file, strlen(DATA));
    }
    hudic_buffer_append_text(&json, "{'partitionToWriteStats':{'':[");
    hudic_buffer_append(&json, stats.data, stats.size);
    hudic_buffer_append_text(&json, "]},'partitionToReplaceFileIds':{'':[");
    hudic_buffer_append(&json, replaced.data, replaced.size);
    hudic_buffer_append(&json, "]}}", sizeof "]}}");
    write_file(table, name, (const char *)json.data);
    hudic_buffer_release(&stats);
    hudic_buffer_release(&replaced);
    hudic_buffer_release(&json);
}

static void apply_step(const mock_table *table, char *step) {
    char path[512], *mark = strchr(step, '(');
    if (*step == '-') {
        full_path(table, step + 1, path);
        remove_all(path);
    } else if (mark) {
        *mark = '\0';
        write_commit(table, step, mark + 1);
    } else {
        mark = strchr(step, '=');
        if (mark) *mark = '\0';
        bool is_instant = hudic_text_starts_with(step, INSTANT_STEM);
        write_file(table, step, mark ? mark + 1 : is_instant ? "" : DATA);
    }
}

void mock_table_apply(const mock_table *table, const char *steps) {
    char *text = mock_expand(steps), *rest;
    for (char *step = strtok_r(text, " ", &rest); step; step = strtok_r(NULL, " ", &rest))
        apply_step(table, step);
    hudic_free(text);
}

static void *allocate(void *ctx, size_t size) {
    return hudic_alloc(ctx, size, 1);
}

static void deallocate(void *ctx, void *memory, size_t size) {
    (void)ctx, (void)size;
    hudic_free(memory);
}

hudic_options *mock_options(hudic_context *ctx, const char *pairs) {
    hudic_options *options;
    assert_int_equal(hudic_options_create(&options, NULL), HUDIC_OK);
    hudic_allocator allocator = {sizeof allocator, ctx, allocate, deallocate};
    assert_int_equal(hudic_options_set_allocator(options, &allocator, NULL), HUDIC_OK);
    char *text = mock_expand(pairs ? pairs : ""), *rest;
    for (char *pair = strtok_r(text, " ", &rest); pair; pair = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(pair, '=');
        *value++ = '\0';
        assert_int_equal(hudic_options_set(options, pair, value, NULL), HUDIC_OK);
    }
    hudic_free(text);
    return options;
}

static void put_path(hudic_buffer *out, const char *separator, const char *path) {
    if (out->size) hudic_buffer_append_text(out, separator);
    while (*path) {
        bool is_instant = hudic_text_starts_with(path, INSTANT_STEM);
        hudic_buffer_append_byte(out, is_instant ? '@' : (uint8_t)*path);
        path += is_instant ? strlen(INSTANT_STEM) : 1;
    }
}

void mock_put_slices(hudic_buffer *out, const hudic_plan *plan) {
    for (const hudic_slice *s = plan->slices; s && s < plan->slices + plan->slice_count; s++) {
        if (s->base.path) put_path(out, " | ", s->base.path);
        for (size_t i = 0; i < s->log_count; i++)
            put_path(out, i || s->base.path ? " " : " | ", s->logs[i].path);
    }
}
