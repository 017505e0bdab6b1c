/* The IDCT and the upsampling against their references, on values that files seldom have. */
#include <stdlib.h>
#include <string.h>

#include "kernels/jpeg/kernels.h"
#include "lib/base/random.h"
#include "tests/support/levels.h"

static stki_random dice = {1};

static int below(int limit)
{
    return (int)stki_random_below(&dice, limit);
}

static stki_jpeg_kernels fast_kernels(void **state)
{
    enter_level(state);
    stki_jpeg_kernels kernels = stki_jpeg_kernels_choose();
    stki_cpu_limit(STKI_LEVEL_ANY);
    assert_ptr_not_equal(kernels.idct, stki_idct_c);
    return kernels;
}

/* Any corner of the frequencies is in use. Some blocks have one coefficient whose product is far
 * too large, and may wrap around to a small one. */
static void fill_block(int16_t *block, const uint16_t *factors)
{
    const int rows = 1 + below(STKI_BLOCK_SIDE);
    const int columns = 1 + below(STKI_BLOCK_SIDE);
    const int largest = 8 << below(8);
    for (int index = 0; index < STKI_BLOCK_SIZE; index++) {
        bool is_used = index / STKI_BLOCK_SIDE < rows && index % STKI_BLOCK_SIDE < columns;
        block[index] = (int16_t)(is_used ? (below(2 * largest) - largest) / factors[index] : 0);
    }
    if (below(16) == 0) {
        int index = below(STKI_BLOCK_SIZE);
        int product = below(2) ? 1 << 16 : 1 << 13 | below(1 << 15);
        block[index] = (int16_t)((below(2) ? product : -product) / factors[index]);
    }
}

static void idct_matches(void **state)
{
    enum {
        BLOCKS = STKI_BLOCK_GROUP,
        STRIDE = BLOCKS * STKI_BLOCK_SIDE,
        ROUNDS = 6000
    };
    static const int16_t zeros[BLOCKS * STKI_BLOCK_SIZE];
    const stki_jpeg_kernels fast = fast_kernels(state);
    int sound = 0;
    int taken = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint16_t factors[STKI_BLOCK_SIZE];
        for (size_t index = 0; index < COUNT(factors); index++) {
            factors[index] = (uint16_t)(1 + below(below(20) ? 16 : STKI_LARGEST_QUANTIZER));
        }
        stki_quantizer quantizer;
        REQUIRE(stki_quantizer_build(&quantizer, factors));
        _Alignas(64) int16_t blocks[2][COUNT(zeros)];
        for (size_t block = 0; block < BLOCKS; block++) {
            fill_block(blocks[0] + block * STKI_BLOCK_SIZE, factors);
        }
        memcpy(blocks[1], blocks[0], sizeof *blocks);
        const size_t side = (size_t)1 << round % 4;
        uint8_t samples[2][STKI_BLOCK_SIDE * STRIDE] = {0};
        bool is_sound = stki_idct_c(samples[0], STRIDE, blocks[0], BLOCKS, &quantizer, side);
        bool is_taken = fast.idct(samples[1], STRIDE, blocks[1], BLOCKS, &quantizer, side);
        assert_true(!is_taken ||
                    (is_sound && memcmp(samples[0], samples[1], sizeof *samples) == 0));
        assert_true(memcmp(blocks[1], zeros, sizeof zeros) == 0);
        sound += is_sound;
        taken += is_taken;
    }
    assert_in_range(sound, ROUNDS / 4, ROUNDS * 9 / 10);
    /* A variant may leave to libjpeg a value that is exactly at a limit. */
    assert_in_range(sound - taken, 0, ROUNDS / 500);
}

static void upsampling_matches(void **state)
{
    enum {
        LONGEST = 4 * STKI_SAMPLE_GROUP
    };
    const stki_jpeg_kernels fast = fast_kernels(state);
    for (size_t count = 1; count <= LONGEST; count++) {
        uint8_t rows[2][LONGEST + 2];
        for (size_t index = 0; index < sizeof rows; index++) {
            rows[index % 2][index / 2] = (uint8_t)(below(2) ? below(256) : below(2) * 255);
        }
        const int left = below(9);
        const int right = below(9);
        uint8_t samples[2][2 * LONGEST];
        stki_upsample_h2_c(samples[0], rows[0] + 1, rows[1] + 1, count, left, right);
        fast.upsample_h2(samples[1], rows[0] + 1, rows[1] + 1, count, left, right);
        assert_memory_equal(samples[0], samples[1], 2 * count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EVERY_LEVEL(idct_matches),
        AT_FIRST_LEVEL(upsampling_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
