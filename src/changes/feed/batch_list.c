#include "changes/feed/batch_list.h"

#define BYTES_PER_COLUMN 256 /* so that tiny batches count too */

static void release_item(hudic_listed_batch *item) {
    hudic_column_release(&item->batch);
    hudic_free(item->key_ids);
}

static size_t size_of(const hudic_listed_batch *item) {
    if (item->extent.size) return sizeof *item;
    return hudic_column_size(&item->batch) + hudic_capacity(item->key_ids) +
           (item->batch.field->child_count + 1) * BYTES_PER_COLUMN;
}

void hudic_listed_batch_move_to(hudic_listed_batch *item, hudic_spill_file *file) {
    hudic_spill_extent extent;
    if (hudic_spill_file_write(file, &item->batch, &extent, NULL) != HUDIC_OK) return;
    hudic_column_release(&item->batch);
    item->extent = extent;
}

void hudic_batch_list_add(hudic_context *ctx, hudic_batch_list *list, hudic_listed_batch *item,
                          size_t max_bytes) {
    size_t size = size_of(item);
    if (!list->is_dropped && list->bytes + size <= max_bytes &&
        HUDIC_RESERVE(ctx, list->items, list->count + 1)) {
        list->items[list->count++] = *item;
        list->bytes += size;
    } else {
        release_item(item);
        hudic_batch_list_drop(list);
    }
    *item = (hudic_listed_batch){0};
}

void hudic_batch_list_drop(hudic_batch_list *list) {
    hudic_batch_list_release(list);
    list->is_dropped = true;
}

void hudic_batch_list_release(hudic_batch_list *list) {
    for (size_t i = 0; i < list->count; i++)
        release_item(&list->items[i]);
    hudic_free(list->items);
    *list = (hudic_batch_list){0};
}
