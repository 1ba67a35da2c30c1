/* The keys that hudic knows, and their other spellings. */
#ifndef HUDIC_BASE_OPTION_KEYS_H
#define HUDIC_BASE_OPTION_KEYS_H

#include "base/error.h"

/* The name that hudic uses for `key`, which is `key` itself unless it is an alias. */
const char *hudic_option_key_name(const char *key);

/* Refuses an unknown `hudic.` key, and a near miss of any known key. Users pass whole job
 * configurations, so other keys are let through. */
hudic_status hudic_option_key_check(const char *key, hudic_error *err);

#endif
