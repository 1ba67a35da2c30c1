/* A plug-in of release 0.1, which fills every slot and calls every function of the host.
 *
 * The merger `frozen` searches a list of keys. The rule `frozen` adds up `tips` and joins the texts
 * of `status`. */
#include <hudic/merger.h>

#include "edge.h"

enum { MOST_KEYS = 4096, MOST_KEY_BYTES = 96, MOST_BATCHES = 256, MOST_TEXT = 1024 };

static const hudic_host *host;

typedef struct {
    uint32_t count;
    struct {
        size_t size;
        char bytes[MOST_KEY_BYTES];
    } keys[MOST_KEYS];
} key_list;

static const char *bytes_at(const struct ArrowArray *array, int64_t row, size_t *size) {
    row += array->offset;
    *size = sizeof(int64_t);
    if (array->n_buffers == 2) return (const char *)array->buffers[1] + row * 8;
    const int32_t *offsets = array->buffers[1];
    *size = (size_t)(offsets[row + 1] - offsets[row]);
    return *size ? (const char *)array->buffers[2] + offsets[row] : "";
}

static uint32_t search(const key_list *list, const char *bytes, size_t size) {
    for (uint32_t slot = 0; slot < list->count; slot++)
        if (list->keys[slot].size == size && !memcmp(list->keys[slot].bytes, bytes, size))
            return slot;
    return HUDIC_SLOT_NONE;
}

static hudic_status index_open(const hudic_merger *self, hudic_context *context, void **index,
                               hudic_error *err) {
    if (!self->data) return host->set_error(err, HUDIC_PLUGIN, "%s is not configured", self->name);
    *index = host->allocate(context, 1, sizeof(key_list), err);
    return *index ? HUDIC_OK : (hudic_status)err->status;
}

static hudic_status index_add(void *index, const struct ArrowArray *keys, uint32_t *slots,
                              hudic_error *err) {
    key_list *list = index;
    for (int64_t row = 0; row < keys->length; row++) {
        size_t size;
        const char *bytes = bytes_at(keys, row, &size);
        slots[row] = search(list, bytes, size);
        if (slots[row] != HUDIC_SLOT_NONE) continue;
        if (list->count == MOST_KEYS || size > MOST_KEY_BYTES)
            return host->set_error(err, HUDIC_PLUGIN, "no room for a key of %zu bytes", size);
        list->keys[list->count].size = size;
        memcpy(list->keys[list->count].bytes, bytes, size);
        slots[row] = list->count++;
    }
    return HUDIC_OK;
}

static hudic_status index_find(const void *index, const struct ArrowArray *keys, uint32_t *slots,
                               hudic_error *err) {
    (void)err;
    for (int64_t row = 0; row < keys->length; row++) {
        size_t size;
        const char *bytes = bytes_at(keys, row, &size);
        slots[row] = search(index, bytes, size);
    }
    return HUDIC_OK;
}

static void index_close(void *index) {
    host->deallocate(index);
}

static hudic_status merge(const hudic_merger *self, const hudic_merge_inputs *inputs,
                          struct ArrowArray *out, hudic_error *err) {
    uint32_t *slots[MOST_BATCHES] = {0};
    void *index = NULL;
    if (inputs->batch_count > MOST_BATCHES)
        return host->set_error(err, HUDIC_PLUGIN, "too many batches");
    hudic_status status = index_open(self, inputs->context, &index, err);
    for (size_t b = 0; status == HUDIC_OK && b < inputs->batch_count; b++) {
        const struct ArrowArray *keys = inputs->batches[b]->keys;
        slots[b] = host->allocate(inputs->context, (size_t)keys->length, sizeof **slots, err);
        status = slots[b] ? index_add(index, keys, slots[b], err) : (hudic_status)err->status;
    }
    if (status == HUDIC_OK)
        status = host->merge_fold(self->fold, inputs, (const uint32_t *const *)slots, out, err);
    for (size_t b = 0; b < inputs->batch_count; b++)
        host->deallocate(slots[b]);
    index_close(index);
    return status;
}

static const struct ArrowSchema *output_schema(const hudic_merger *self) {
    return self->schema;
}

static hudic_status configure_merger(hudic_merger *self, const hudic_options *options,
                                     hudic_error *err) {
    (void)options;
    self->data = host->allocate(NULL, 1, 1, err);
    return self->data ? HUDIC_OK : (hudic_status)err->status;
}

static void release_merger(hudic_merger *self) {
    host->deallocate(self->data);
}

static hudic_status configure_rule(hudic_rule *self, const struct ArrowSchema *schema,
                                   const hudic_options *options, hudic_error *err) {
    static const char *const columns[] = {"tips", "status", NULL};
    const char *separator = host->options_get(options, "hudic.plugin.frozen.separator");
    if (!separator)
        return host->set_error(err, HUDIC_INVALID, "%s needs a separator for a schema of %s",
                               self->name, schema->format);
    self->data = host->allocate(NULL, 1, 1, err);
    if (!self->data) return (hudic_status)err->status;
    *(char *)self->data = *separator;
    self->columns = columns;
    return HUDIC_OK;
}

static void release_rule(hudic_rule *self) {
    host->deallocate(self->data);
}

/* For a few rows without nulls. */
static hudic_status decide(const hudic_rule *self, const hudic_pairs *pairs, uint8_t *verdicts,
                           struct ArrowArray *made, hudic_error *err) {
    char text[MOST_TEXT];
    int32_t offsets[MOST_TEXT + 1] = {0};
    hudic_status status = host->pairs_copy_later(pairs, made, err);
    if (status != HUDIC_OK) return status;
    const int32_t *addends = pairs->earlier->children[0]->buffers[1];
    int32_t *sums = (int32_t *)made->children[0]->buffers[1];
    for (size_t row = 0, end = 0; row < pairs->count; row++) {
        size_t first_size, second_size;
        const char *first = bytes_at(pairs->earlier->children[1], (int64_t)row, &first_size);
        const char *second = bytes_at(pairs->later->children[1], (int64_t)row, &second_size);
        if (end + first_size + 1 + second_size > sizeof text)
            return host->set_error(err, HUDIC_PLUGIN, "too much text");
        memcpy(text + end, first, first_size);
        text[end + first_size] = *(const char *)self->data;
        memcpy(text + end + first_size + 1, second, second_size);
        end += first_size + 1 + second_size;
        offsets[row + 1] = (int32_t)end;
        sums[row] += addends[row];
        verdicts[row] |= HUDIC_VERDICT_MADE;
    }
    return host->pairs_set_text(pairs, made, 1, offsets, text, err);
}

hudic_status hudic_plugin_init(const hudic_host *functions, hudic_error *err) {
    host = functions;
    if (host->struct_size < sizeof *host) return HUDIC_PLUGIN;
    hudic_merger merger = {.struct_size = sizeof merger,
                           .name = "frozen",
                           .merge = merge,
                           .output_schema = output_schema,
                           .configure = configure_merger,
                           .release = release_merger};
    hudic_status status = host->merger_register(AT_EDGE(merger), err);

    merger.name = "frozen_index";
    merger.index_open = index_open;
    merger.index_add = index_add;
    merger.index_find = index_find;
    merger.index_close = index_close;
    if (status == HUDIC_OK) status = host->merger_register(AT_EDGE(merger), err);

    const hudic_rule rule = {.struct_size = sizeof rule,
                             .name = "frozen",
                             .decide = decide,
                             .configure = configure_rule,
                             .release = release_rule};
    return status == HUDIC_OK ? host->rule_register(AT_EDGE(rule), err) : status;
}
