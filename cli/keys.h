/* The record keys that a user names, as arguments or in a file. */
#ifndef HUDIC_CLI_KEYS_H
#define HUDIC_CLI_KEYS_H

#include "cli.h"

#define CLI_RECORD_KEY "_hoodie_record_key"

typedef struct {
    bool has_record_key;  /* the table has the meta column */
    cli_list fields;      /* the table's key fields; empty if it names none */
    bool may_name_fields; /* keys are stored as FIELD:VALUE,..., perhaps even of one field */

    cli_list record_keys; /* keys as the meta column holds them */
    cli_list tuples;      /* keys by field: a value for each of `fields`, where NULL is null */

    cli_list owned; /* the text that the lists point into */
} cli_keys;

/* Starts an empty set of keys for the table. Close it even if opening fails. */
hudic_status hudic_cli_keys_open(const hudic_table *table, cli_keys *keys, hudic_error *err);
void hudic_cli_keys_close(cli_keys *keys);

/* Makes `keys` free `text`, at once if it fails. A NULL `text` is a failed allocation. */
hudic_status hudic_cli_keys_own(cli_keys *keys, char *text, hudic_error *err);

/* The index of a key field, in any letter case, or SIZE_MAX. */
size_t hudic_cli_keys_field(const cli_keys *keys, const char *name, size_t size);

/* Adds one key as it was typed. `key` must outlive `keys`. */
hudic_status hudic_cli_keys_add(cli_keys *keys, const char *key, hudic_error *err);

/* Adds the keys of a saved list; "-" is standard input. */
hudic_status hudic_cli_keys_load(cli_keys *keys, const char *path, hudic_error *err);

/* The filter that passes the records of these keys. */
hudic_status hudic_cli_keys_filter(const cli_keys *keys, hudic_filter **out, hudic_error *err);

#endif
