/* Runs a target on the files that are named, where there is no libFuzzer. */
#include <stdio.h>
#include <stdlib.h>

#include "support/harness.h"

int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        fprintf(stderr, "%s\n", paths[i]);
        FILE *file = fopen(paths[i], "rb");
        FUZZ_REQUIRE(file && !fseek(file, 0, SEEK_END));
        long size = ftell(file);
        FUZZ_REQUIRE(size > 0 && !fseek(file, 0, SEEK_SET));
        uint8_t *input = malloc((size_t)size); /* exact, so that reading past its end is seen */
        FUZZ_REQUIRE(input && fread(input, (size_t)size, 1, file) == 1);
        fclose(file);
        LLVMFuzzerTestOneInput(input, (size_t)size);
        free(input);
    }
    return 0;
}
