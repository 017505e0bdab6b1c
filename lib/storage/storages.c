/* Alone in its file, so that a test can link a list of its own in its place. */
#include "lib/storage/storage.h"
#include "lib/storage/storage_list.h"

#define DECLARE(name) extern const stki_storage stki_storage_##name;
#define ADDRESS(name) &stki_storage_##name,

STKI_EACH_STORAGE(DECLARE)

const stki_storage *const stki_storages[] = {STKI_EACH_STORAGE(ADDRESS) NULL};
