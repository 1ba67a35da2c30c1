#include "storage/cloud/library.h"

#include <dlfcn.h>
#include <string.h>

static bool find_all(void *library, const char *const *symbols, char *slot) {
    for (; *symbols; symbols++, slot += sizeof(void *)) {
        void *function = dlsym(library, *symbols);
        if (!function) return false;
        memcpy(slot, &function, sizeof function);
    }
    return true;
}

bool hudic_library_load(const char *const *files, const char *const *symbols, void *functions) {
    for (; *files; files++) {
        void *library = dlopen(*files, RTLD_LAZY | RTLD_LOCAL);
        if (library && find_all(library, symbols, functions)) return true;
    }
    return false;
}
