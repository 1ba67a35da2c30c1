/* Libraries that are loaded at first use, so that local reads neither wait for them nor need them.
 */
#ifndef HUDIC_STORAGE_CLOUD_LIBRARY_H
#define HUDIC_STORAGE_CLOUD_LIBRARY_H

#include <stdbool.h>

/* Fills `functions`, a struct of function pointers, from the first of `files` that has all of
 * `symbols`. Both lists end with NULL. The library is never unloaded. */
bool hudic_library_load(const char *const *files, const char *const *symbols, void *functions);

#endif
