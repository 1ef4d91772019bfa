/* The .npy files of data/, for logits_parse. */
#ifndef TOKPICK_TOOLS_REAL_H
#define TOKPICK_TOOLS_REAL_H

#include <stddef.h>

typedef struct embedded_file {
    const char *name;
    size_t size;
    const char *bytes;
} embedded_file;

extern const embedded_file embedded_files[]; /* ended by a NULL name */

#endif
