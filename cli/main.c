#include "entry.h"

int main(int argc, char **argv) {
    static const hudic_credential_source credentials = {.struct_size = sizeof credentials,
                                                        .methods = HUDIC_CREDENTIALS_AWS_PROCESS,
                                                        .get = hudic_cli_credential_process};
    return hudic_cli_main(argc, argv, NULL, &credentials);
}
