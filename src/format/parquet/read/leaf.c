#include "format/parquet/read/leaf.h"

#include <inttypes.h>

#define AT_PAGE "page at offset %" PRIu64

enum { FEW_ROWS = 4, SMALLEST_CUT_PAGE = 16 << 10 };

void hudic_pq_leaf_init(hudic_pq_leaf *leaf, hudic_context *ctx, hudic_parquet *parquet,
                        const hudic_pq_node *node) {
    leaf->ctx = leaf->buffer.ctx = leaf->values.previous.ctx = ctx;
    leaf->parquet = parquet;
    leaf->node = leaf->values.leaf = node;
    leaf->values.dictionary = &leaf->dictionary;
}

void hudic_pq_leaf_drop_page(hudic_pq_leaf *leaf) {
    hudic_free(leaf->cached);
    leaf->cached = NULL;
    leaf->page.first_row = leaf->page.ready_row = leaf->page.end_row = 0;
    if (leaf->values.previous.failed) hudic_buffer_release(&leaf->values.previous);
}

static void leave_chunk(hudic_pq_leaf *leaf) {
    hudic_pq_leaf_drop_page(leaf);
    leaf->location_count = 0;
    hudic_column_release(&leaf->dictionary);
    leaf->dictionary_text = HUDIC_PQ_UNCHECKED;
    while (leaf->filters) {
        hudic_pq_dictionary_filter *next = leaf->filters->next;
        hudic_free(leaf->filters);
        leaf->filters = next;
    }
}

void hudic_pq_leaf_release(hudic_pq_leaf *leaf) {
    leave_chunk(leaf);
    hudic_free(leaf->locations);
    hudic_buffer_release(&leaf->buffer);
    hudic_buffer_release(&leaf->values.previous);
}

static void enter_chunk_of(hudic_pq_leaf *leaf, uint64_t row) {
    leave_chunk(leaf);
    const hudic_pq_group *groups = leaf->parquet->groups;
    size_t low = 0, high = leaf->parquet->group_count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (groups[middle].end_row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    leaf->group = &groups[low];
    leaf->chunk = &groups[low].chunks[leaf->node->first_leaf];
}

static uint64_t chunk_end(const hudic_pq_leaf *leaf) {
    return leaf->chunk->pages.offset + leaf->chunk->pages.size;
}

static bool has_index(const hudic_pq_leaf *leaf) {
    return leaf->chunk->offset_index.size > 0;
}

static hudic_status too_few_rows(hudic_error *err) {
    return HUDIC_FAIL(err, HUDIC_CORRUPT, "the pages have fewer rows than their row group");
}

static hudic_status decode_dictionary(hudic_pq_leaf *leaf, size_t count, hudic_bytes content,
                                      hudic_error *err) {
    const hudic_pq_node *node = leaf->node;
    size_t min_bits = node->physical == HUDIC_PQ_BOOLEAN ? 1
                      : node->width                      ? 8 * (size_t)node->width
                                                         : 32;
    if (count > content.size * 8 / min_bits)
        return HUDIC_FAIL(err, HUDIC_CORRUPT, "the dictionary is cut short");
    hudic_column *dictionary = &leaf->dictionary;
    HUDIC_TRY(hudic_column_init(leaf->ctx, node->field, dictionary, err));
    HUDIC_TRY(hudic_column_reserve(leaf->ctx, dictionary, count, err));
    if (hudic_type_is_bytes(node->field->type)) {
        size_t text_size = content.size - (node->width ? 0 : 4 * count);
        HUDIC_TRY(hudic_column_reserve_bytes(leaf->ctx, dictionary, text_size, err));
    }
    hudic_pq_values values = {.leaf = node};
    hudic_pq_sink sink = {.ctx = leaf->ctx, .column = dictionary, .err = err};
    HUDIC_TRY(hudic_pq_values_start(&values, HUDIC_PQ_PLAIN, content, err));
    while (dictionary->length < count) {
        size_t n = HUDIC_MIN(count - dictionary->length, HUDIC_PQ_BLOCK);
        HUDIC_TRY(
            hudic_pq_values_take(&values, (hudic_pq_value_selection){n, NULL, n}, NULL, &sink));
    }
    return HUDIC_OK;
}

static hudic_status load_dictionary(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                    hudic_error *err) {
    hudic_pq_header header;
    HUDIC_TRY(hudic_pq_header_read(leaf->parquet, leaf->chunk, leaf->chunk->pages.offset, scratch,
                                   &header, err));
    if (header.type != HUDIC_PQ_DICTIONARY_PAGE)
        return HUDIC_FAIL(err, HUDIC_CORRUPT, "the column chunk does not start with one");
    if (header.encoding != HUDIC_PQ_PLAIN && header.encoding != HUDIC_PQ_PLAIN_DICTIONARY)
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED, "only the plain encoding is supported");
    uint8_t *cached;
    hudic_bytes content;
    hudic_status status = hudic_pq_page_read(leaf->parquet, leaf->chunk, &header, SIZE_MAX, scratch,
                                             &scratch->work, &cached, &content, err);
    if (status == HUDIC_OK) status = decode_dictionary(leaf, header.entries, content, err);
    if (status != HUDIC_OK) hudic_column_release(&leaf->dictionary);
    hudic_free(cached);
    return status;
}

/* Takes one kind of levels from the start of a page. `size` is what a version 2 header gives. */
static bool split_levels(const hudic_pq_header *header, uint32_t highest, uint64_t encoding,
                         uint64_t size, hudic_cursor *content, hudic_rle *out) {
    unsigned width = highest ? 32 - (unsigned)__builtin_clz(highest) : 0;
    const uint8_t *data;
    bool is_v1 = header->type == HUDIC_PQ_DATA_PAGE;
    bool is_bare = is_v1 && encoding == HUDIC_PQ_BIT_PACKED;
    if (is_bare || (is_v1 && !width)) {
        size = (header->entries * width + 7) / 8;
    } else if (is_v1) {
        if (encoding != HUDIC_PQ_RLE || !hudic_cursor_take(content, 4, 1, &data)) return false;
        size = hudic_load_le32(data);
    }
    if (!hudic_cursor_take(content, size, 1, &data)) return false;
    if (!width)
        *out = hudic_rle_of_zeros();
    else if (is_bare)
        *out = hudic_rle_of_bits((hudic_bytes){data, size}, width, true);
    else
        *out = hudic_rle_of_runs((hudic_bytes){data, size}, width);
    return true;
}

/* Headers of version 1 do not give the rows of a repeated leaf, and some of version 2 are wrong. */
static bool count_rows(const hudic_pq_page *page, bool must_begin_row, size_t *rows) {
    hudic_rle levels = page->repetitions;
    uint32_t first = 0;
    if (page->entries && !hudic_rle_read(&levels, 1, &first)) return false;
    levels = page->repetitions;
    return !(must_begin_row && first) && hudic_rle_tally(&levels, page->entries, 0, rows);
}

static bool split_page(hudic_pq_leaf *leaf, const hudic_pq_header *header, hudic_bytes bytes) {
    hudic_cursor content = {bytes.data, bytes.data + bytes.size};
    hudic_pq_page *page = &leaf->page;
    page->entries = header->entries;
    page->size = header->size;
    page->encoding = header->encoding;
    bool ok = split_levels(header, leaf->node->repetition, header->repetition_encoding,
                           header->repetition_size, &content, &page->repetitions) &&
              split_levels(header, leaf->node->defined, header->definition_encoding,
                           header->definition_size, &content, &page->definitions);
    page->values = (hudic_bytes){content.pos, hudic_cursor_left(&content)};
    return ok;
}

/* When few rows are wanted, as in a lookup, a page is decompressed only up to the last of them.
 * Returns how many entries that is. A later call may need more of the page and decompress it again,
 * so this is turned off once it has cost more than it has saved. */
static size_t entries_to_decompress(const hudic_pq_leaf *leaf, const hudic_pq_header *header,
                                    uint64_t first_row, const hudic_selection *wanted) {
    if (!wanted || wanted->count > FEW_ROWS || leaf->bytes_saved < 0 || leaf->node->repetition ||
        header->encoding != HUDIC_PQ_PLAIN || header->size < SMALLEST_CUT_PAGE)
        return header->entries;
    size_t entries = 0;
    for (size_t i = 0; i < wanted->count; i++) {
        uint64_t entry = hudic_pq_selected_row(wanted, i) - first_row;
        if (entry < header->entries) entries = entry + 1;
    }
    return entries && entries <= header->entries / 8 * 7 ? entries : header->entries;
}

static bool holds_entries(const hudic_pq_leaf *leaf, size_t entries) {
    hudic_rle levels = leaf->page.definitions;
    hudic_pq_values values = {.leaf = leaf->node};
    size_t stored;
    return hudic_rle_tally(&levels, entries, leaf->node->defined, &stored) &&
           hudic_pq_values_start(&values, HUDIC_PQ_PLAIN, leaf->page.values, NULL) == HUDIC_OK &&
           hudic_pq_values_skip(&values, stored, NULL) == HUDIC_OK;
}

/* Decompresses at least `*entries` of the page, and tells how many. */
static hudic_status read_page(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                              const hudic_pq_header *header, size_t *entries, hudic_error *err) {
    size_t enough = SIZE_MAX;
    if (*entries < header->entries) /* with a margin for the levels, and for uneven values */
        enough =
            header->size * *entries / header->entries + header->size / 32 + header->entries / 4;
    hudic_bytes bytes;
    HUDIC_TRY(hudic_pq_page_read(leaf->parquet, leaf->chunk, header, enough, scratch, &leaf->buffer,
                                 &leaf->cached, &bytes, err));
    if (bytes.size == header->size) {
        *entries = header->entries;
        return hudic_pq_levels_decoded(split_page(leaf, header, bytes), err);
    }
    leaf->bytes_saved += (int64_t)header->size - (int64_t)bytes.size;
    if (split_page(leaf, header, bytes) && holds_entries(leaf, *entries)) return HUDIC_OK;
    leaf->bytes_saved -= (int64_t)header->size;
    *entries = header->entries;
    return read_page(leaf, scratch, header, entries, err);
}

/* `wanted` NULL: all its rows are. */
static hudic_status load_page(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                              const hudic_pq_header *header, uint64_t first_row,
                              const hudic_selection *wanted, hudic_error *err) {
    hudic_pq_leaf_drop_page(leaf);
    HUDIC_TRY(hudic_check_cancelled(leaf->ctx, err));
    hudic_pq_page *page = &leaf->page;
    size_t rows, ready = entries_to_decompress(leaf, header, first_row, wanted);
    HUDIC_TRY(read_page(leaf, scratch, header, &ready, err));
    bool ok = count_rows(page, has_index(leaf) || first_row == leaf->group->first_row, &rows);
    HUDIC_TRY(hudic_pq_levels_decoded(ok, err));
    if (rows > leaf->group->end_row - first_row)
        return HUDIC_FAIL(err, HUDIC_CORRUPT, "it has more rows than its row group");
    page->first_row = first_row;
    page->ready_row = first_row + HUDIC_MIN(rows, ready);
    page->end_row = first_row + rows;
    page->next_offset = header->stored.offset + header->stored.size;
    bool is_last = page->next_offset >= chunk_end(leaf);
    page->row_may_go_on = !has_index(leaf) && !is_last;
    /* Headers have no checksum, and a wrong count in one shifts all the rows after it. */
    if (is_last && page->end_row != leaf->group->end_row) return too_few_rows(err);
    return HUDIC_OK;
}

static hudic_status rewind_page(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                hudic_error *err) {
    const hudic_pq_page *page = &leaf->page;
    leaf->row = page->first_row;
    leaf->entries_left = page->entries;
    leaf->repetitions = page->repetitions;
    leaf->definitions = page->definitions;
    if (leaf->node->field->type == HUDIC_TYPE_NULL) return HUDIC_OK;
    HUDIC_TRY(hudic_pq_values_start(&leaf->values, page->encoding, page->values, err));
    if (leaf->values.encoding == HUDIC_PQ_RLE_DICTIONARY && !leaf->dictionary.field)
        HUDIC_TRY_CTX(load_dictionary(leaf, scratch, err), err, "dictionary page");
    return HUDIC_OK;
}

/* Without an index, pages are noted as they are passed, so that no header is walked over twice. */
static hudic_status record_location(hudic_pq_leaf *leaf, hudic_pq_page_location location,
                                    hudic_error *err) {
    size_t count = leaf->location_count;
    if (has_index(leaf) || location.first_row == leaf->group->first_row) return HUDIC_OK;
    if (count && leaf->locations[count - 1].offset >= location.offset) return HUDIC_OK;
    if (!HUDIC_RESERVE(leaf->ctx, leaf->locations, count + 1))
        return hudic_no_memory(leaf->ctx, err);
    leaf->locations[leaf->location_count++] = location;
    return HUDIC_OK;
}

/* Reads the header of the first data page from `location` on. */
static hudic_status next_data_header(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                     hudic_pq_page_location location, hudic_pq_header *header,
                                     hudic_error *err) {
    for (;; location.offset = header->stored.offset + header->stored.size) {
        if (location.offset >= chunk_end(leaf)) return too_few_rows(err);
        HUDIC_TRY_CTX(
            hudic_pq_header_read(leaf->parquet, leaf->chunk, location.offset, scratch, header, err),
            err, AT_PAGE, location.offset);
        if (header->type == HUDIC_PQ_DATA_PAGE || header->type == HUDIC_PQ_DATA_PAGE_V2)
            return record_location(leaf, location, err);
    }
}

/* How many of the known page locations are at or before `row`. */
static size_t locations_up_to(const hudic_pq_leaf *leaf, uint64_t row) {
    size_t low = 0, high = leaf->location_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (leaf->locations[middle].first_row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static hudic_status jump_by_index(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                  const hudic_selection *wanted, hudic_error *err) {
    if (!leaf->location_count) {
        size_t count;
        HUDIC_TRY(hudic_pq_offset_index_read(leaf->parquet, leaf->group, leaf->chunk,
                                             &scratch->input, &leaf->locations, &count, err));
        leaf->location_count = count;
    }
    size_t next = locations_up_to(leaf, hudic_pq_selected_row(wanted, 0));
    hudic_pq_page_location location = leaf->locations[next - 1];
    hudic_pq_header header;
    HUDIC_TRY(next_data_header(leaf, scratch, location, &header, err));
    HUDIC_TRY_CTX(load_page(leaf, scratch, &header, location.first_row, wanted, err), err, AT_PAGE,
                  header.offset);
    bool is_last = next == leaf->location_count;
    if (leaf->page.end_row != (is_last ? leaf->group->end_row : leaf->locations[next].first_row))
        return HUDIC_FAIL(err, HUDIC_CORRUPT, "the offset index does not agree with the pages");
    return HUDIC_OK;
}

/* The last page known to start at or before `row`, which is not in the current page. */
static hudic_pq_page_location nearest_location(const hudic_pq_leaf *leaf, uint64_t row) {
    size_t known = locations_up_to(leaf, row);
    hudic_pq_page_location location = {leaf->chunk->pages.offset, leaf->group->first_row};
    if (known) location = leaf->locations[known - 1];
    const hudic_pq_page *page = &leaf->page;
    if (page->end_row && page->end_row <= row && page->next_offset > location.offset)
        location = (hudic_pq_page_location){page->next_offset, page->end_row};
    return location;
}

static hudic_status find_page(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                              const hudic_selection *wanted, hudic_error *err) {
    uint64_t row = hudic_pq_selected_row(wanted, 0);
    if (!leaf->group || row < leaf->group->first_row || row >= leaf->group->end_row)
        enter_chunk_of(leaf, row);
    bool repeats = leaf->node->repetition > 0;
    hudic_pq_page_location location = nearest_location(leaf, row);
    if (has_index(leaf) && (leaf->location_count || (repeats && row != location.first_row)))
        return jump_by_index(leaf, scratch, wanted, err);
    for (;;) {
        hudic_pq_header header;
        HUDIC_TRY(next_data_header(leaf, scratch, location, &header, err));
        if (repeats || row - location.first_row < header.entries) {
            HUDIC_TRY_CTX(load_page(leaf, scratch, &header, location.first_row, wanted, err), err,
                          AT_PAGE, header.offset);
            if (row < leaf->page.end_row) return HUDIC_OK;
            location.first_row = leaf->page.end_row;
        } else if (has_index(leaf)) {
            return jump_by_index(leaf, scratch, wanted, err);
        } else {
            location.first_row += header.entries;
        }
        location.offset = header.stored.offset + header.stored.size;
    }
}

hudic_status hudic_pq_leaf_seek(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                const hudic_selection *wanted, hudic_error *err) {
    const hudic_pq_page *page = &leaf->page;
    uint64_t row = hudic_pq_selected_row(wanted, 0);
    if (row >= page->ready_row && row < page->end_row) leaf->bytes_saved -= (int64_t)page->size;
    if (row < page->first_row || row >= page->ready_row)
        HUDIC_TRY(find_page(leaf, scratch, wanted, err));
    else if (row >= leaf->row)
        return HUDIC_OK;
    return rewind_page(leaf, scratch, err);
}

hudic_status hudic_pq_leaf_next_page(hudic_pq_leaf *leaf, hudic_decode_scratch *scratch,
                                     hudic_error *err) {
    hudic_pq_page_location location = {leaf->page.next_offset, leaf->page.end_row};
    hudic_pq_header header;
    HUDIC_TRY(next_data_header(leaf, scratch, location, &header, err));
    HUDIC_TRY_CTX(load_page(leaf, scratch, &header, location.first_row, NULL, err), err, AT_PAGE,
                  header.offset);
    return rewind_page(leaf, scratch, err);
}

/* A value that no row has must not fail the scan, so a bad dictionary is only left unused. */
bool hudic_pq_leaf_uses_valid_dictionary(hudic_pq_leaf *leaf) {
    if (leaf->values.encoding != HUDIC_PQ_RLE_DICTIONARY) return false;
    if (leaf->dictionary_text == HUDIC_PQ_UNCHECKED)
        leaf->dictionary_text = hudic_column_check(&leaf->dictionary, NULL) == HUDIC_OK
                                    ? HUDIC_PQ_VALID
                                    : HUDIC_PQ_INVALID;
    return leaf->dictionary_text == HUDIC_PQ_VALID;
}
