#include "reader/slice.h"

#include <inttypes.h>

#include "base/options.h"
#include "exec/memory_budget.h"
#include "reader/log_blocks.h"
#include "reader/source/format.h"

/* The size in Base64 of an empty bitmap of positions. */
#define MAX_CODEC_BYTES ((size_t)3 << 20) /* of a compressor and a decompressor, about */
#define EMPTY_POSITIONS_SIZE 12

typedef struct {
    hudic_block_ref *items;
    size_t count;
} block_list;

static hudic_status open_file(hudic_open_slice *open, const hudic_data_file *data, size_t index,
                              hudic_row_source *source, hudic_error *err) {
    hudic_file **file = &open->files[index];
    hudic_status status =
        hudic_file_open(open->reader->ctx, open->reader->store, data->path, data->size, file, err);
    if (status == HUDIC_OK) hudic_file_use_cache(*file, open->read.cache);
    source->path = data->path;
    source->file = *file;
    return status;
}

/* Hudi skips a torn block in silence, trusting that a retry wrote it again. But if one write made
 * the whole file and its commit covers the torn bytes, there was no retry, and rows are lost. */
static hudic_status check_no_torn_block(const hudic_reader *reader, const hudic_data_file *log,
                                        const hudic_log_block_list *blocks, hudic_error *err) {
    HUDIC_TRY(hudic_file_counts_add(reader->file_counts, HUDIC_COUNTER_CORRUPT_STRETCHES, log->path,
                                    blocks->corrupt_stretches, err));
    if (!blocks->corrupt_stretches || !reader->verifies_files ||
        blocks->first_corrupt_offset >= log->committed_size)
        return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_CORRUPT,
                      "the block at offset %" PRIu64 " is damaged, though its write was committed; "
                      "restore the file, or set hudic.verify.files=false to read what is left",
                      blocks->first_corrupt_offset);
}

static hudic_status list_blocks(hudic_open_slice *open, const hudic_slice *slice, size_t log,
                                hudic_decode_scratch *scratch, block_list *list, hudic_error *err) {
    const hudic_reader *reader = open->reader;
    hudic_row_source file = {.reader = reader};
    hudic_log_block_list blocks;
    HUDIC_TRY(open_file(open, &slice->logs[log], log, &file, err));
    hudic_status status = hudic_log_block_list_read(&open->arena, file.file, reader->avro_schemas,
                                                    scratch, &blocks, err);
    if (status == HUDIC_OK) status = check_no_torn_block(reader, &slice->logs[log], &blocks, err);
    HUDIC_TRY(hudic_row_source_add_error_context(&file, status, err));
    if (!HUDIC_RESERVE(reader->ctx, list->items, list->count + blocks.count))
        return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < blocks.count; i++)
        list->items[list->count++] = (hudic_block_ref){&blocks.blocks[i], log};
    return HUDIC_OK;
}

static hudic_status open_blocks(hudic_open_slice *open, const hudic_slice *slice,
                                const block_list *list, hudic_error *err) {
    open->blocks = hudic_arena_alloc(&open->arena, list->count, sizeof *open->blocks);
    if (!open->blocks) return hudic_no_memory(open->arena.ctx, err);
    const hudic_row_source *last_distinct = NULL;
    for (size_t i = 0; i < list->count; i++) {
        hudic_block_ref ref = list->items[i];
        if (ref.block->type == HUDIC_BLOCK_DELETE &&
            (open->reader->settings.rule_flags.appends || open->reader->skips_delete_blocks))
            continue;
        hudic_row_source *source = &open->blocks[open->block_count++];
        *source = (hudic_row_source){.reader = open->reader,
                                     .slice = slice,
                                     .hfile_lookup = open->read.hfile_lookup,
                                     .path = slice->logs[ref.log].path,
                                     .file = open->files[ref.log],
                                     .block = ref.block,
                                     .first_id = (uint32_t)open->record_count,
                                     .last_distinct = last_distinct};
        HUDIC_TRY(hudic_row_source_open(&open->arena, source, err));
        if (source->format && !source->shares_columns) last_distinct = source;
        HUDIC_TRY(hudic_row_source_add_error_context(
            source, hudic_merge_config_check_log(&open->reader->settings, ref.block->instant, err),
            err));
        open->record_count += source->rows;
        if (open->record_count > INT32_MAX)
            return hudic_row_source_add_error_context(
                source,
                HUDIC_FAIL(err, HUDIC_TOO_LARGE, "the logs of a slice are limited to 2^31 records"),
                err);
    }
    return HUDIC_OK;
}

static hudic_status open_logs(hudic_open_slice *open, const hudic_slice *slice,
                              hudic_decode_scratch *scratch, hudic_error *err) {
    block_list list = {0};
    hudic_status status = HUDIC_OK;
    for (size_t log = 0; status == HUDIC_OK && log < slice->log_count; log++)
        status = list_blocks(open, slice, log, scratch, &list, err);
    if (status == HUDIC_OK)
        status = hudic_log_blocks_choose(open->arena.ctx, open->read.instants, list.items,
                                         &list.count, err);
    if (status == HUDIC_OK) status = open_blocks(open, slice, &list, err);
    hudic_free(list.items);
    return status;
}

/* Nothing else ties the rows of a source file to the keys of its skeleton. */
static hudic_status check_unchanged(const hudic_row_source *source, const char *what,
                                    uint64_t found, uint64_t expected, hudic_error *err) {
    if (found == expected) return HUDIC_OK;
    return HUDIC_FAIL_FILE(err, HUDIC_CORRUPT, source->reader->bootstrap_store, source->path,
                           "has changed since the table's bootstrap: it has %" PRIu64
                           " %s, and had %" PRIu64 "; restore it",
                           found, what, expected);
}

static hudic_status open_source_file(hudic_open_slice *open, const hudic_data_file *data,
                                     hudic_error *err) {
    const hudic_reader *reader = open->reader;
    if (hudic_text_ends_with(data->path, ".orc"))
        return HUDIC_FAIL_FILE(err, HUDIC_UNSUPPORTED, reader->bootstrap_store, data->path,
                               "is unreadable: ORC source files are not supported");
    hudic_file **file = &open->files[open->file_count++];
    hudic_status status = hudic_file_open_beside(reader->ctx, reader->store,
                                                 reader->bootstrap_store, data->path, file, err);
    if (status == HUDIC_NOT_FOUND)
        return HUDIC_FAIL_FILE(err, HUDIC_CORRUPT, reader->bootstrap_store, data->path,
                               "is missing, and is a source file of the table's bootstrap; if they "
                               "have moved, set " HUDIC_OPTION(HUDIC_OPT_BOOTSTRAP_SOURCE));
    HUDIC_TRY(status);
    hudic_file_use_cache(*file, open->read.cache);
    open->base.file = *file;
    return check_unchanged(&open->base, "bytes", hudic_file_size(*file), data->size, err);
}

/* Puts the source file in front of the skeleton, which is open as the base. */
static hudic_status open_bootstrap_source(hudic_open_slice *open, const hudic_slice *slice,
                                          hudic_error *err) {
    const hudic_data_file *data = slice->base.bootstrap_source;
    if (!data)
        return HUDIC_FAIL_FILE(err, HUDIC_UNSUPPORTED, open->reader->plan->store, slice->base.path,
                               "is the skeleton file of a bootstrap, which only a query can read");
    hudic_row_source *skeleton = hudic_arena_copy(&open->arena, &open->base, 1, sizeof *skeleton);
    if (!skeleton) return hudic_no_memory(open->arena.ctx, err);
    open->base = (hudic_row_source){
        .reader = open->reader, .slice = slice, .path = data->path, .skeleton = skeleton};
    HUDIC_TRY(open_source_file(open, data, err));
    HUDIC_TRY(hudic_row_source_open(&open->arena, &open->base, err));
    return check_unchanged(&open->base, "rows", open->base.rows, skeleton->rows, err);
}

static hudic_status open_base(hudic_open_slice *open, const hudic_slice *slice, hudic_error *err) {
    HUDIC_TRY(open_file(open, &slice->base, open->file_count++, &open->base, err));
    HUDIC_TRY(hudic_row_source_open(&open->arena, &open->base, err));
    if (hudic_slice_has_skeleton(slice)) HUDIC_TRY(open_bootstrap_source(open, slice, err));
    const hudic_row_source *keyed = open->base.skeleton ? open->base.skeleton : &open->base;
    const hudic_reader *reader = open->reader;
    const hudic_column *keys = open->read.keys ? open->read.key_list : &reader->lookup.keys;
    open->key_zones = (hudic_key_zones){UINT64_MAX, UINT64_MAX};
    if (open->lookup && keys && reader->plan->has_meta_fields && keyed->format->locate_keys) {
        hudic_status status = keyed->format->locate_keys(keyed, keys, &open->key_zones, err);
        HUDIC_TRY(hudic_row_source_add_error_context(keyed, status, err));
    }
    open->base_rows = open->key_zones.marks ? open->base.rows : 0;
    return HUDIC_OK;
}

static hudic_match_mode choose_match_mode(const hudic_open_slice *open, const hudic_slice *slice) {
    if (open->reader->settings.rule_flags.appends) return HUDIC_MATCH_NONE;
    if (!open->reader->uses_positions || !slice->base.path) return HUDIC_MATCH_RECORD_KEY;
    for (size_t i = 0; i < open->block_count; i++) {
        const hudic_log_block *block = open->blocks[i].block;
        if (block->positions.size <= EMPTY_POSITIONS_SIZE || !block->positions_instant ||
            strcmp(block->positions_instant, slice->base.instant) != 0)
            return HUDIC_MATCH_RECORD_KEY;
    }
    return HUDIC_MATCH_POSITION;
}

static size_t held_by(const hudic_row_source *source) {
    return source->format && source->format->held_bytes ? source->format->held_bytes(source) : 0;
}

static size_t held_bytes(const hudic_open_slice *open) {
    size_t bytes = hudic_arena_size(&open->arena) + held_by(&open->base);
    for (size_t i = 0; i < open->block_count; i++)
        bytes += held_by(&open->blocks[i]);
    return bytes;
}

static size_t cursor_excess(const hudic_open_slice *open) {
    size_t share = hudic_memory_budget(open->reader->ctx, HUDIC_SHARE_TASK_STATE);
    if (share == SIZE_MAX) return 0;
    const uint8_t *mask = open->reader->filter_output_mask;
    size_t base = open->base_rows ? hudic_row_cursor_bytes(&open->base, mask) : 0;
    size_t block = hudic_block_cursor_bytes(open->blocks, open->block_count, mask);
    size_t cursor = HUDIC_MAX(base, block);
    /* A rewrite fills every share, so the buffers that code its pages must fit in this one. */
    if (open->reader->keeps_base_order) cursor += HUDIC_MIN(cursor / 4, MAX_CODEC_BYTES);
    return HUDIC_MAX(cursor, share) - share;
}

hudic_status hudic_slice_open(const hudic_reader *reader, const hudic_slice_read *read,
                              hudic_decode_scratch *scratch, hudic_open_slice *out,
                              hudic_error *err) {
    const hudic_slice *slice = read->slice;
    *out = (hudic_open_slice){
        .reader = reader,
        .read = *read,
        .lookup = read->keys ? read->keys : reader->lookup.table,
        .arena = {.ctx = reader->ctx},
        .base = {.reader = reader, .slice = slice, .hfile_lookup = read->hfile_lookup}};
    if (!read->instants) out->read.instants = &reader->plan->blocks;
    out->files = hudic_arena_alloc(&out->arena, slice->log_count + 2, sizeof(void *));
    if (!out->files) return hudic_no_memory(reader->ctx, err);
    out->file_count = slice->log_count;
    /* The base file goes first, so that its footer is fetched while remote logs are on the way. */
    if (slice->base.path) HUDIC_TRY(open_base(out, slice, err));
    HUDIC_TRY(open_logs(out, slice, scratch, err));
    out->match_mode = choose_match_mode(out, slice);
    out->held_bytes = held_bytes(out);
    out->cursor_excess = cursor_excess(out);
    return HUDIC_OK;
}

hudic_status hudic_reader_add_error_context(const hudic_reader *reader, const char *path,
                                            const hudic_log_block *block, hudic_status status,
                                            hudic_error *err) {
    hudic_row_source source = {.reader = reader, .path = path, .block = block};
    return hudic_row_source_add_error_context(&source, status, err);
}

void hudic_slice_close(hudic_open_slice *slice) {
    hudic_row_source_close(&slice->base);
    for (size_t i = 0; i < slice->block_count; i++)
        hudic_row_source_close(&slice->blocks[i]);
    for (size_t i = 0; i < slice->file_count; i++)
        hudic_file_close(slice->files[i]);
    hudic_arena_release(&slice->arena);
}

bool hudic_slice_mark_key_zones(const hudic_open_slice *slice, uint64_t first, size_t count,
                                uint8_t *marks) {
    hudic_key_zones zones = slice->key_zones;
    bool is_any_left = false;
    for (size_t at = 0, run; at < count; at += run) {
        uint64_t zone = HUDIC_MIN((first + at) / zones.zone_rows, HUDIC_MAX_KEY_ZONES - 1);
        run = (size_t)HUDIC_MIN(count - at, zones.zone_rows - (first + at) % zones.zone_rows);
        if (zones.marks >> zone & 1)
            is_any_left = true;
        else if (marks)
            memset(marks + at, 0, run);
    }
    return is_any_left;
}

size_t hudic_block_cursor_bytes(const hudic_row_source *blocks, size_t count, const uint8_t *mask) {
    size_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = blocks[i].rows ? hudic_row_cursor_bytes(&blocks[i], mask) : 0;
        largest = HUDIC_MAX(largest, bytes);
    }
    return largest;
}

size_t hudic_batch_rows(const hudic_row_source *source, const uint8_t *mask) {
    size_t rows = source->reader->batch_rows;
    size_t fitting = source->rows
                         ? source->reader->batch_bytes / hudic_row_source_row_bytes(source, mask)
                         : rows;
    while (rows > fitting && rows > 1)
        rows /= 2;
    return rows;
}

hudic_stage hudic_base_stage(const hudic_open_slice *slice, size_t rows, const uint8_t *mask) {
    hudic_stage stage = {.items = (slice->base_rows + rows - 1) / rows,
                         .close_local_state = hudic_row_cursor_close};
    if (!stage.items) return stage;
    size_t row_bytes = hudic_row_source_row_bytes(&slice->base, mask);
    size_t cursor_bytes = hudic_row_cursor_bytes(&slice->base, mask);
    stage.grouped_state_bytes = cursor_bytes + row_bytes * HUDIC_MIN(rows, slice->base_rows);
    /* Where rows are large, pages end by size and long before their row limit. */
    size_t page_rows = HUDIC_MIN(HUDIC_PAGE_ROWS, 4 * cursor_bytes / row_bytes);
    stage.grouped_items = stage.items;
    stage.group_size = HUDIC_MAX(page_rows / rows, 1);
    return stage;
}
