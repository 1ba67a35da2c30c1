/* hudic why: one record's versions, and why the winner won. */
#include "keys.h"

static hudic_status explain(cli_call *call, const hudic_table *table, cli_keys *keys, char **json,
                            hudic_error *err) {
    hudic_filter *key;
    CLI_TRY(hudic_cli_keys_open(table, keys, err));
    CLI_TRY(hudic_cli_keys_add(keys, call->operands.items[1], err));
    CLI_TRY(hudic_cli_keys_filter(keys, &key, err));
    hudic_status status = hudic_table_why(table, key, NULL, json, err);
    hudic_filter_release(key);
    return status;
}

hudic_status hudic_cli_why(cli_call *call, hudic_error *err) {
    hudic_table *table;
    CLI_TRY(hudic_table_open(call->operands.items[0], call->options, &table, err));
    cli_keys keys;
    char *json = NULL;
    hudic_status status = explain(call, table, &keys, &json, err);
    if (status == HUDIC_OK) status = hudic_cli_print(call, json, stdout, err);
    hudic_free(json);
    hudic_cli_keys_close(&keys);
    hudic_table_release(table);
    return status;
}
