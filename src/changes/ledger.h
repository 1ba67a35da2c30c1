/* What a comparison knows of a partition's rows: the key and fingerprint of each old row, what has
 * become of it, and the keys that are new. Many threads may enter old rows, and then meet new ones.
 */
#ifndef HUDIC_CHANGES_LEDGER_H
#define HUDIC_CHANGES_LEDGER_H

#include "changes/feed.h"
#include "changes/fingerprint.h"

/* Start one zeroed but for `relay`, whose lock and budget it uses. */
typedef struct {
    hudic_relay *relay;
    hudic_key_table *keys;
    size_t count;
    hudic_fingerprint *prints;
    _Atomic uint8_t
        *fates;     /* the hudic_change_type that the old row is due: a delete until it is met */
    uint32_t *tags; /* of the read that it came from */

    hudic_key_table *new_keys;
    bool lost_new_keys; /* they did not fit, so a repeat among them may have gone unseen */
} hudic_ledger;

/* Forgets all but `lost_new_keys`. */
void hudic_ledger_clear(hudic_ledger *ledger);
hudic_status hudic_ledger_start(hudic_ledger *ledger, hudic_error *err);

/* Enters old rows under the numbers from `*first` on. `prints` is NULL if no new row will come. */
hudic_status hudic_ledger_enter(hudic_ledger *ledger, const hudic_read *read,
                                const hudic_column *keys, const hudic_fingerprint *prints,
                                size_t *first, hudic_error *err);

/* Gives the hudic_change_type of each new row. */
hudic_status hudic_ledger_meet(hudic_ledger *ledger, const hudic_read *read,
                               const hudic_column *keys, const hudic_fingerprint *prints,
                               uint8_t *types, hudic_error *err);

#endif
