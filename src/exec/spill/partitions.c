#include "exec/spill/partitions.h"

#include "base/dcheck.h"

/* Costs are estimates, and partitions are uneven. */
#define PARTITIONS_PER_PASS 4
#define MIN_SORTED_PARTITIONS 32
#define BYTES_PER_EXTENT 24 /* in memory, with the slack of its array */

/* Each time that the writers spill, every partition gets an extent. Those stay in memory, so an
 * input of very many times the memory gets fewer partitions, and reads each in several passes. */
size_t hudic_partitions_count_for(uint64_t bytes, uint64_t cost, size_t room, size_t memory) {
    uint64_t wanted = (cost / HUDIC_MAX(room, 1) + 1) * PARTITIONS_PER_PASS;
    uint64_t affordable = room / 2 / BYTES_PER_EXTENT / (bytes / HUDIC_MAX(memory, 1) + 1);
    size_t count = 2;
    while (count < wanted && 2 * count <= HUDIC_MIN(affordable, HUDIC_MAX_PASSES))
        count *= 2;
    return count;
}

hudic_status hudic_partitions_open(const hudic_partitions_config *config, hudic_partitions *out,
                                   hudic_error *err) {
    HUDIC_DCHECK(config->writers && config->writers <= HUDIC_MAX_SPILL_WRITERS);
    *out = (hudic_partitions){.config = *config};
    HUDIC_TRY(hudic_spill_file_create(config->ctx, config->folder, &out->file, err));
    hudic_spill_config buffer = {.ctx = config->ctx,
                                 .schema = config->schema,
                                 .file = out->file,
                                 .threads = 1,
                                 .chunk_rows = config->chunk_rows,
                                 .chunk_bytes = config->chunk_bytes};
    for (size_t i = 0; i < config->writers; i++)
        HUDIC_TRY(hudic_spill_buffer_create(&buffer, &out->buffers[i], err));
    return HUDIC_OK;
}

void hudic_partitions_close(hudic_partitions *partitions) {
    for (size_t i = 0; i < partitions->config.writers; i++)
        hudic_spill_buffer_close(partitions->buffers[i]);
    hudic_spill_file_close(partitions->file);
    *partitions = (hudic_partitions){0};
}

/* `ends` is zeroed, and has room for the rows after an entry for each partition and one more. */
static hudic_status sort_rows(const hudic_partitions_config *config, hudic_spill_batch *rows,
                              const uint8_t *marks, uint32_t *ends, hudic_error *err) {
    size_t length = rows->batch.length;
    uint32_t *order = ends + config->count + 1;
    for (size_t row = 0; row < length; row++)
        ends[rows->groups[row] + 1] += !marks || marks[row];
    for (size_t i = 0; i < config->count; i++)
        ends[i + 1] += ends[i];
    for (uint32_t row = 0; row < length; row++)
        if (!marks || marks[row]) order[ends[rows->groups[row]]++] = row;
    for (uint32_t partition = 0, row = 0; partition < config->count; partition++)
        for (; row < ends[partition]; row++)
            rows->groups[row] = partition;
    return hudic_batch_keep(config->ctx, &rows->batch, order, ends[config->count], err);
}

hudic_status hudic_partitions_sort(const hudic_partitions *partitions, hudic_spill_batch *rows,
                                   const uint8_t *marks, hudic_error *err) {
    const hudic_partitions_config *config = &partitions->config;
    uint32_t *ends =
        hudic_calloc(config->ctx, config->count + 1 + rows->batch.length, sizeof *ends);
    if (!ends) return hudic_no_memory(config->ctx, err);
    hudic_status status = sort_rows(config, rows, marks, ends, err);
    hudic_free(ends);
    return status;
}

/* Spilling gathers each partition from all the batches that are held, which do not fit in the
 * processor's cache. If they are sorted, it reads runs of rows, and not one value of each cache
 * line. */
static bool gains_by_sorting(const hudic_partitions_config *config, const hudic_spill_batch *rows) {
    size_t length = rows->batch.length;
    if (config->count < MIN_SORTED_PARTITIONS || length < 2 * config->count) return false;
    for (size_t row = 1; row < length; row++)
        if (rows->groups[row] < rows->groups[row - 1]) return true;
    return false;
}

hudic_status hudic_partitions_add(hudic_partitions *partitions, size_t writer,
                                  hudic_spill_batch *rows, hudic_error *err) {
    const hudic_partitions_config *config = &partitions->config;
    hudic_spill_buffer *buffer = partitions->buffers[writer];
    hudic_status status = gains_by_sorting(config, rows)
                              ? hudic_partitions_sort(partitions, rows, NULL, err)
                              : HUDIC_OK;
    if (status == HUDIC_OK) status = hudic_spill_batch_measure(config->ctx, rows, err);
    if (status != HUDIC_OK || !rows->batch.length) {
        hudic_spill_batch_release(rows);
        return status;
    }
    HUDIC_TRY(hudic_spill_buffer_add(buffer, rows, config->count, err));
    if (hudic_spill_buffer_memory(buffer) < config->memory / config->writers) return HUDIC_OK;
    return hudic_spill_buffer_spill(buffer, err);
}

hudic_status hudic_partitions_flush(hudic_partitions *partitions, size_t writer, hudic_error *err) {
    return hudic_spill_buffer_spill(partitions->buffers[writer], err);
}

bool hudic_partitions_lack_room(const hudic_partitions *partitions, hudic_status status) {
    if (status == HUDIC_IO)
        return partitions->file && hudic_spill_file_has_failed(partitions->file);
    return status == HUDIC_MEMORY_LIMIT || status == HUDIC_TOO_LARGE;
}

uint64_t hudic_partitions_row_count(const hudic_partitions *partitions) {
    uint64_t rows = 0;
    for (size_t writer = 0; writer < partitions->config.writers; writer++)
        for (size_t i = 0; i < partitions->config.count; i++)
            rows += hudic_spill_buffer_group(partitions->buffers[writer], i)->rows;
    return rows;
}

void hudic_partitions_add_costs(const hudic_partitions *partitions, size_t per_row, size_t per_byte,
                                uint64_t *costs) {
    for (size_t writer = 0; writer < partitions->config.writers; writer++) {
        for (size_t i = 0; i < partitions->config.count; i++) {
            const hudic_spill_group *group =
                hudic_spill_buffer_group(partitions->buffers[writer], i);
            costs[i] += group->rows * per_row + group->bytes * per_byte;
        }
    }
}

hudic_status hudic_partitions_list(const hudic_partitions *partitions, size_t first, size_t end,
                                   hudic_chunk_list *out, hudic_error *err) {
    hudic_context *ctx = partitions->config.ctx;
    *out = (hudic_chunk_list){0};
    for (size_t i = first; i < end; i++) {
        for (size_t writer = 0; writer < partitions->config.writers; writer++) {
            const hudic_spill_group *group =
                hudic_spill_buffer_group(partitions->buffers[writer], i);
            if (!HUDIC_RESERVE(ctx, out->items, out->count + group->chunk_count))
                return hudic_no_memory(ctx, err);
            for (size_t chunk = 0; chunk < group->chunk_count; chunk++)
                out->items[out->count++] = (hudic_partition_chunk){group, chunk};
        }
    }
    return HUDIC_OK;
}

hudic_status hudic_partitions_list_pass(const hudic_partitions *partitions,
                                        const hudic_passes *passes, hudic_chunk_list *out,
                                        hudic_error *err) {
    return hudic_partitions_list(partitions, hudic_partition_of_bucket(partitions, passes->first),
                                 hudic_partition_of_bucket(partitions, passes->end - 1) + 1, out,
                                 err);
}
