/* RSA signatures, by OpenSSL's libcrypto. */
#ifndef HUDIC_STORAGE_CLOUD_RSA_H
#define HUDIC_STORAGE_CLOUD_RSA_H

#include "base/cursor.h"
#include "base/error.h"

typedef struct {
    uint8_t bytes[1024];
    size_t size;
} hudic_signature;

/* PKCS #1 v1.5 with SHA-256, which JSON web tokens call RS256. */
hudic_status hudic_rsa_sign(const char *pem_key, hudic_bytes message, hudic_signature *out,
                            hudic_error *err);

#endif
