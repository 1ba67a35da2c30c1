/* SHA-256 and its HMAC, for signing requests without loading a library. */
#ifndef HUDIC_STORAGE_CLOUD_SHA256_H
#define HUDIC_STORAGE_CLOUD_SHA256_H

#include "base/cursor.h"

typedef struct {
    uint8_t bytes[32];
} hudic_digest;

hudic_digest hudic_sha256(hudic_bytes message);
hudic_digest hudic_hmac_sha256(hudic_bytes key, hudic_bytes message);

static inline hudic_bytes hudic_digest_bytes(const hudic_digest *digest) {
    return (hudic_bytes){digest->bytes, sizeof digest->bytes};
}

#endif
