#include "changes/cdc/cdc_log.h"

#include <inttypes.h>

hudic_status hudic_cdc_block_add_error_context(const hudic_cdc_block *block, hudic_status status,
                                               hudic_error *err) {
    return hudic_reader_add_error_context(block->reader->reader, block->path, block->block, status,
                                          err);
}

static hudic_status add_block(hudic_cdc_log *log, hudic_cdc_block source, hudic_error *err) {
    const hudic_reader_info *info = &source.reader->info;
    hudic_cdc_block *block = hudic_arena_alloc(&log->arena, 1, sizeof *block);
    if (!block || !hudic_grow(source.ctx, &log->blocks, log->block_count + 1, sizeof(void *)))
        return hudic_no_memory(source.ctx, err);
    *block = source;
    log->blocks[log->block_count++] = block;
    size_t rows = block->block->record_count;
    block->stored = hudic_avro_schema_fields(block->block->schema);
    HUDIC_TRY(hudic_log_records_open(source.ctx, block->file, block->block, &block->records, err));
    size_t row_bytes = block->block->content_size / HUDIC_MAX(rows, 1) + 1;
    size_t step = HUDIC_MAX(HUDIC_MIN(info->batch_rows, info->batch_bytes / 2 / row_bytes), 1);
    for (size_t first = 0; first < rows; first += step) {
        if (!HUDIC_RESERVE(source.ctx, log->ranges, log->range_count + 1))
            return hudic_no_memory(source.ctx, err);
        log->ranges[log->range_count++] =
            (hudic_cdc_range){block, first, HUDIC_MIN(step, rows - first)};
    }
    return HUDIC_OK;
}

static hudic_status add_file(hudic_cdc_log *log, hudic_cdc_block source,
                             hudic_decode_scratch *scratch, hudic_error *err) {
    hudic_log_block_list blocks;
    HUDIC_TRY(hudic_log_block_list_read(&log->arena, source.file, source.reader->info.avro_schemas,
                                        scratch, &blocks, err));
    HUDIC_TRY(hudic_file_counts_add(source.reader->info.file_counts,
                                    HUDIC_COUNTER_CORRUPT_STRETCHES, source.path,
                                    blocks.corrupt_stretches, err));
    if (blocks.corrupt_stretches && source.reader->info.verifies_files)
        return HUDIC_FAIL(err, HUDIC_CORRUPT,
                          "the block at offset %" PRIu64
                          " is damaged, though its write was committed",
                          blocks.first_corrupt_offset);
    for (size_t i = 0; i < blocks.count; i++) {
        source.block = &blocks.blocks[i];
        if (source.block->type != HUDIC_BLOCK_CDC)
            return HUDIC_FAIL(err, HUDIC_CORRUPT,
                              "the block at offset %" PRIu64 " does not hold change records",
                              source.block->offset);
        HUDIC_TRY(add_block(log, source, err));
    }
    return HUDIC_OK;
}

hudic_status hudic_cdc_log_open(const hudic_keyed_reader *reader, const hudic_slice *files,
                                hudic_decode_scratch *scratch, hudic_cdc_log *out,
                                hudic_error *err) {
    *out = (hudic_cdc_log){.arena = {.ctx = reader->arena.ctx}};
    out->files = hudic_arena_alloc(&out->arena, files->log_count, sizeof(void *));
    if (!out->files) return hudic_no_memory(out->arena.ctx, err);
    for (size_t i = 0; i < files->log_count; i++) {
        hudic_cdc_block source = {
            .ctx = out->arena.ctx, .reader = reader, .path = files->logs[i].path};
        HUDIC_TRY(hudic_file_open(source.ctx, reader->info.store, source.path, files->logs[i].size,
                                  &source.file, err));
        out->files[out->file_count++] = source.file;
        HUDIC_TRY(
            hudic_cdc_block_add_error_context(&source, add_file(out, source, scratch, err), err));
    }
    return HUDIC_OK;
}

void hudic_cdc_log_close(hudic_cdc_log *log) {
    for (size_t i = 0; i < log->block_count; i++)
        hudic_log_records_close(log->blocks[i]->records);
    for (size_t i = 0; i < log->file_count; i++)
        hudic_file_close(log->files[i]);
    hudic_free((void *)log->blocks);
    hudic_free(log->ranges);
    hudic_arena_release(&log->arena);
}

static hudic_status select_field(const hudic_cdc_block *block, const char *name, hudic_type type,
                                 hudic_column *column, hudic_column **targets, hudic_error *err) {
    size_t found = hudic_field_find(block->stored, name, 0);
    if (found == HUDIC_NO_FIELD) return HUDIC_OK;
    if (block->stored->children[found].type != type)
        return HUDIC_FAIL(err, HUDIC_CORRUPT,
                          "the field '%s' of its change records has the wrong type", name);
    targets[found] = column;
    return hudic_column_init(block->ctx, &block->stored->children[found], column, err);
}

static hudic_status check_records(const hudic_cdc_records *records, size_t count,
                                  hudic_error *err) {
    for (size_t row = 0; row < count; row++) {
        hudic_bytes op =
            records->ops.field ? hudic_column_bytes(&records->ops, row) : (hudic_bytes){0};
        if (op.size != 1 || !*op.data || !strchr("iud", *op.data) ||
            hudic_column_is_null(&records->keys, row))
            return HUDIC_FAIL(err, HUDIC_CORRUPT, "a change record lacks its operation or its key");
    }
    if (records->before.field) HUDIC_TRY(hudic_column_check(&records->before, err));
    return records->after.field ? hudic_column_check(&records->after, err) : HUDIC_OK;
}

static hudic_status decode(const hudic_cdc_range *range, bool with_images,
                           hudic_decode_scratch *scratch, hudic_column **targets,
                           hudic_cdc_records *out, hudic_error *err) {
    const hudic_cdc_block *block = range->block;
    HUDIC_TRY(select_field(block, "op", HUDIC_TYPE_STRING, &out->ops, targets, err));
    HUDIC_TRY(select_field(block, "record_key", HUDIC_TYPE_STRING, &out->keys, targets, err));
    if (with_images) {
        HUDIC_TRY(select_field(block, "before", HUDIC_TYPE_STRUCT, &out->before, targets, err));
        HUDIC_TRY(select_field(block, "after", HUDIC_TYPE_STRUCT, &out->after, targets, err));
    }
    hudic_selection selection = {range->first, NULL, range->count};
    HUDIC_TRY(
        hudic_log_records_read(block->ctx, block->records, scratch, &selection, targets, err));
    return check_records(out, range->count, err);
}

hudic_status hudic_cdc_log_read(const hudic_cdc_range *range, bool with_images,
                                hudic_decode_scratch *scratch, hudic_cdc_records *out,
                                hudic_error *err) {
    hudic_context *ctx = range->block->ctx;
    *out = (hudic_cdc_records){0};
    hudic_column **targets = hudic_calloc(ctx, range->block->stored->child_count, sizeof(void *));
    if (!targets) return hudic_no_memory(ctx, err);
    hudic_status status = decode(range, with_images, scratch, targets, out, err);
    hudic_free((void *)targets);
    return hudic_cdc_block_add_error_context(range->block, status, err);
}

void hudic_cdc_records_release(hudic_cdc_records *records) {
    hudic_column_release(&records->ops);
    hudic_column_release(&records->keys);
    hudic_column_release(&records->before);
    hudic_column_release(&records->after);
}
