#include "table/schema/from_file.h"

#include "format/log/log.h"
#include "format/parquet/parquet.h"

#define LOG_HEAD_SIZE ((uint64_t)128 << 10)

hudic_status hudic_parquet_file_schema(hudic_arena *arena, hudic_store *store, const char *path,
                                       uint64_t *size, hudic_unit int96_unit, hudic_field *out,
                                       hudic_error *err) {
    hudic_file *file;
    HUDIC_TRY(hudic_file_open(arena->ctx, store, path, *size, &file, err));
    *size = hudic_file_size(file);
    hudic_parquet *parquet = NULL;
    hudic_status status = hudic_parquet_open(arena->ctx, file, 0, *size, int96_unit, &parquet, err);
    if (status == HUDIC_OK)
        status = hudic_field_copy(arena, hudic_parquet_schema(parquet), out, err);
    hudic_parquet_close(parquet);
    hudic_file_close(file);
    return hudic_file_add_error_context(status, store, path, err);
}

static hudic_status last_full_schema(hudic_arena *arena, const hudic_log_block_list *list,
                                     hudic_field *out, hudic_error *err) {
    for (size_t i = list->count; i-- > 0;) {
        const hudic_log_block *block = &list->blocks[i];
        bool has_rows = block->type == HUDIC_BLOCK_AVRO || block->type == HUDIC_BLOCK_PARQUET ||
                        block->type == HUDIC_BLOCK_HFILE;
        if (has_rows && block->schema && !block->is_partial)
            return hudic_field_copy(arena, hudic_avro_schema_fields(block->schema), out, err);
    }
    return HUDIC_OK;
}

/* A header is parsed in several reads, which a remote store then serves with one request. */
static hudic_status open_log(hudic_context *ctx, hudic_store *store, const char *path,
                             uint64_t size, hudic_file **out, hudic_error *err) {
    hudic_store *prefetching;
    HUDIC_TRY(hudic_store_open_prefetching(ctx, store, false, &prefetching, err));
    hudic_status status = hudic_file_open(ctx, prefetching, path, size, out, err);
    hudic_store_release(prefetching);
    if (status == HUDIC_OK)
        hudic_file_prefetch(*out, &(hudic_range){0, LOG_HEAD_SIZE}, 1, HUDIC_READ_AGAIN);
    return status;
}

hudic_status hudic_log_file_schema(hudic_arena *arena, hudic_store *store, const char *path,
                                   uint64_t size, hudic_field *out, hudic_error *err) {
    *out = (hudic_field){0};
    hudic_context *ctx = arena->ctx;
    hudic_file *file;
    HUDIC_TRY(open_log(ctx, store, path, size, &file, err));
    hudic_arena headers = {.ctx = ctx};
    hudic_decode_scratch scratch = hudic_decode_scratch_for(ctx);
    hudic_avro_cache *schemas = NULL;
    hudic_log_block_list list;
    hudic_status status = hudic_avro_cache_create(ctx, &schemas, err);
    if (status == HUDIC_OK)
        status = hudic_log_block_list_read(&headers, file, schemas, &scratch, &list, err);
    if (status == HUDIC_OK) status = last_full_schema(arena, &list, out, err);
    hudic_avro_cache_release(schemas);
    hudic_decode_scratch_release(&scratch);
    hudic_arena_release(&headers);
    hudic_file_close(file);
    return hudic_file_add_error_context(status, store, path, err);
}
