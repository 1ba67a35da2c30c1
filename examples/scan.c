/* Reads a table into Arrow batches, and prints its columns and how many rows it has.
 *
 *     cc scan.c $(pkg-config --cflags --libs hudic) -o scan
 *     ./scan trips "fare > 20"
 */
#include <hudic/hudic.h>

#include <inttypes.h>
#include <stdio.h>

static hudic_status print_columns(const hudic_scan *scan, hudic_error *err) {
    struct ArrowSchema schema;
    hudic_status status = hudic_scan_schema(scan, &schema, err);
    if (status != HUDIC_OK) return status;
    for (int64_t i = 0; i < schema.n_children; i++)
        printf("%s has the Arrow format %s\n", schema.children[i]->name,
               schema.children[i]->format);
    schema.release(&schema);
    return HUDIC_OK;
}

static hudic_status print_row_count(hudic_scan *scan, hudic_error *err) {
    int64_t rows = 0;
    for (;;) {
        struct ArrowArray batch;
        hudic_status status = hudic_scan_next(scan, &batch, err);
        if (status != HUDIC_OK) return status;
        if (!batch.release) break;
        rows += batch.length; /* batch.children[i] holds the values of column i */
        batch.release(&batch);
    }
    printf("%" PRId64 " rows\n", rows);
    return HUDIC_OK;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: scan TABLE [CONDITION]\n", stderr);
        return 2;
    }
    hudic_error err;
    hudic_table *table = NULL;
    hudic_filter *filter = NULL;
    hudic_scan *scan = NULL;

    hudic_status status = hudic_table_open(argv[1], NULL, &table, &err);
    if (status == HUDIC_OK && argc == 3) status = hudic_filter_parse(argv[2], &filter, &err);
    hudic_query query = HUDIC_QUERY_INIT;
    query.filter = filter;
    if (status == HUDIC_OK) status = hudic_table_scan(table, &query, &scan, &err);
    if (status == HUDIC_OK) status = print_columns(scan, &err);
    if (status == HUDIC_OK) status = print_row_count(scan, &err);
    if (status != HUDIC_OK) fprintf(stderr, "scan: %s\n", err.message);

    hudic_scan_release(scan);
    hudic_filter_release(filter);
    hudic_table_release(table);
    return status == HUDIC_OK ? 0 : 1;
}
