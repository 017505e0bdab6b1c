/* The hash table, with hashes that collide. */
#include <stdlib.h>

#include "lib/base/hash_table.h"
#include "tests/support/support.h"

enum {
    KEYS = 300
};

/* Item i has the key i % KEYS. Runs of equal hashes wrap around the end of the slots. */
static stki_hash_cursor search(const stki_hash_table *table, int32_t key)
{
    stki_hash_cursor cursor = {.hash = UINT32_MAX - (uint32_t)key % 7 * 16};
    while (stki_hash_next(table, &cursor) && cursor.id % KEYS != key) {
    }
    return cursor;
}

static void items_are_added_found_and_replaced(void **state)
{
    (void)state;
    stki_hash_table table = {0};
    for (int32_t id = 0; id < 3 * KEYS; id++) {
        stki_hash_cursor found = search(&table, id % KEYS);
        assert_int_equal(found.id, id < KEYS ? -1 : id - KEYS);
        assert_true(stki_hash_put(&table, &found, (size_t)id));
    }
    assert_int_equal(table.used, KEYS);
    stki_hash_cursor found = search(&table, 0);
    assert_false(stki_hash_put(&table, &found, INT32_MAX));
    free(table.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(items_are_added_found_and_replaced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
