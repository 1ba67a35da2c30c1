#include "reader/spill/source.h"

#include "exec/memory_budget.h"

#define MEMORY_PER_WRITER ((size_t)4 << 20) /* less would make its extents short */
#define DELETE_BYTES 32                     /* of an entry of a delete block, about */

static void divide_blocks(hudic_spill_source *source) {
    const hudic_open_slice *slice = source->slice;
    size_t writers = source->config.writers, block = 0;
    uint64_t total = 0, passed = 0;
    for (size_t i = 0; i < slice->block_count; i++)
        total += slice->blocks[i].block->content_size;
    for (size_t writer = 1; writer < writers; writer++) {
        while (block < slice->block_count && passed < total / writers * writer)
            passed += slice->blocks[block++].block->content_size;
        source->first_blocks[writer] = block;
    }
    source->first_blocks[writers] = slice->block_count;
}

void hudic_spill_source_init(const hudic_open_slice *slice, hudic_spill_source *out) {
    const hudic_reader *reader = slice->reader;
    size_t room = hudic_pass_room(slice), memory = hudic_memory_budget_for_spilling(room);
    size_t writers =
        HUDIC_MIN(HUDIC_MIN(reader->threads, HUDIC_MAX_SPILL_WRITERS), memory / MEMORY_PER_WRITER);
    *out = (hudic_spill_source){.slice = slice,
                                .room = room,
                                .config = {.ctx = reader->ctx,
                                           .folder = reader->spill_folder,
                                           .writers = HUDIC_MAX(writers, 1),
                                           .memory = memory,
                                           .chunk_rows = reader->batch_rows,
                                           /* so that the emitter does not cut a chunk */
                                           .chunk_bytes = reader->batch_bytes / 2}};
    hudic_pass_for_spilling(slice, &out->all);
    divide_blocks(out);
}

hudic_status hudic_spill_source_read(const hudic_spill_source *source, size_t writer,
                                     hudic_decode_scratch *scratch, const uint8_t *mask,
                                     hudic_keyed_batch_consumer take, void *state,
                                     hudic_error *err) {
    for (size_t i = source->first_blocks[writer]; i < source->first_blocks[writer + 1]; i++)
        HUDIC_TRY(hudic_keyed_batch_read_block(&source->all, &source->slice->blocks[i], scratch,
                                               mask, take, state, err));
    return HUDIC_OK;
}

uint64_t hudic_spill_source_versions(const hudic_spill_source *source) {
    const hudic_open_slice *slice = source->slice;
    uint64_t count = slice->record_count;
    for (size_t i = 0; i < slice->block_count; i++)
        if (slice->blocks[i].block->type == HUDIC_BLOCK_DELETE)
            count += slice->blocks[i].block->content_size / DELETE_BYTES;
    return count;
}
