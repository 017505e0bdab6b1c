/* Shared by the fuzz targets. A target aborts if the library breaks a promise. */
#ifndef STOKER_TESTS_FUZZ_H
#define STOKER_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

#include <stoker/stoker.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads the first samples of `dataset`, touching every byte, and releases it. */
void fuzz_drain(stk_dataset *dataset);

/* Puts `data` in a file, and returns its path, which lasts until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* A folder that goes away at exit, and a file in it, whose path lasts until the next call. */
const char *fuzz_folder(void);
const char *fuzz_named_file(const char *name, const void *data, size_t size);

/* Puts `data` in a file, opens that as `format` (NULL to recognise it), and drains it. */
void fuzz_format(const char *format, const uint8_t *data, size_t size);

/* The same with named fields. `fields` ends with NULL. */
void fuzz_fields(const char *format, const char *const *fields, const uint8_t *data, size_t size);

/* The same with `raw_cells`, and with the stages that are fitted on it, saved and loaded. */
void fuzz_fitted(const char *format, const uint8_t *data, size_t size);

/* As fuzz_format(), through a pipe, unless `data` is more than a pipe holds. */
void fuzz_format_in_pipe(const char *format, const uint8_t *data, size_t size);

#endif
