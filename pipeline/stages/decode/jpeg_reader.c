#include "pipeline/stages/decode/jpeg_reader.h"

#include <string.h>

#include "lib/base/bytes.h"

enum {
    MARKER_SIZE = 2,
    RESTART_KINDS = 8,
    /* Positions in bits must fit 32 bits. */
    LARGEST_SCAN = 1 << 28
};

/* Copies the data without its stuffed zeros and markers, so that reading bits needs no tests. */
static bool unstuff(stki_jpeg_reader *reader, uint8_t *data, const uint8_t *next,
                    const uint8_t *end, size_t intervals)
{
    size_t size = 0;
    reader->bounds[0] = 0;
    for (size_t interval = 0; interval < intervals; interval++, next += MARKER_SIZE) {
        size += reader->kernels->unstuff(data + size, &next, end);
        size_t marker = interval + 1 == intervals ? JPEG_EOI : JPEG_RST0 + interval % RESTART_KINDS;
        if (end - next < MARKER_SIZE || next[1] != marker) {
            return false;
        }
        reader->bounds[interval + 1] = (uint32_t)(size * 8);
    }
    memset(data + size, 0, STKI_SCAN_SLACK);
    reader->ends_file = next == end;
    return true;
}

static void list_blocks(stki_scan *scan, const stki_jpeg_layout *layout)
{
    scan->block_count = 0;
    for (size_t index = 0; index < layout->component_count; index++) {
        const stki_jpeg_component *component = &layout->components[index];
        for (size_t block = 0; block < component->h_blocks * component->v_blocks; block++) {
            scan->blocks[scan->block_count++] =
                (stki_mcu_block){.dc = component->dc, .ac = component->ac, .component = index};
        }
    }
}

/* Goes to the start of the restart interval that holds `mcu`. */
static void enter_interval(stki_jpeg_reader *reader, size_t mcu)
{
    size_t interval = mcu / reader->layout->restart_interval;
    reader->mcu = interval * reader->layout->restart_interval;
    reader->next_restart = reader->mcu + reader->layout->restart_interval;
    reader->scan.position = reader->bounds[interval];
    reader->scan.end = reader->bounds[interval + 1];
    memset(reader->scan.predictions, 0, sizeof reader->scan.predictions);
}

bool stki_jpeg_reader_open(stki_jpeg_reader *reader, const stki_jpeg_layout *layout,
                           const stki_jpeg_kernels *kernels, const uint8_t *bytes, size_t size,
                           stki_arena *scratch)
{
    size_t intervals = (layout->rows * layout->columns - 1) / layout->restart_interval + 1;
    if (size > LARGEST_SCAN || intervals > size / 2) {
        return false;
    }
    reader->layout = layout;
    reader->kernels = kernels;
    uint8_t *data = stki_arena_take(scratch, size + STKI_SCAN_SLACK);
    reader->bounds = stki_arena_take(scratch, (intervals + 1) * sizeof *reader->bounds);
    if (!data || !reader->bounds || !unstuff(reader, data, bytes, bytes + size, intervals)) {
        return false;
    }
    reader->scan.data = data;
    list_blocks(&reader->scan, layout);
    enter_interval(reader, 0);
    return true;
}

/* How far it can go towards `end` without meeting a restart. */
static size_t stretch_to(const stki_jpeg_reader *reader, size_t end)
{
    return (end < reader->next_restart ? end : reader->next_restart) - reader->mcu;
}

static void count_mcus(stki_jpeg_reader *reader, size_t count)
{
    reader->mcu += count;
    if (reader->mcu == reader->next_restart &&
        reader->mcu < reader->layout->rows * reader->layout->columns) {
        enter_interval(reader, reader->mcu);
    }
}

static bool move(stki_jpeg_reader *reader, size_t end, size_t origin, bool stores)
{
    while (reader->mcu < end) {
        size_t count = stretch_to(reader, end);
        if (stores ? !reader->kernels->read_mcus(&reader->scan, reader->mcu - origin, count)
                   : !reader->kernels->skip_mcus(&reader->scan, count)) {
            return false;
        }
        count_mcus(reader, count);
    }
    return true;
}

bool stki_jpeg_reader_skip(stki_jpeg_reader *reader, size_t end)
{
    return move(reader, end, 0, false);
}

bool stki_jpeg_reader_read(stki_jpeg_reader *reader, size_t end, size_t origin)
{
    return move(reader, end, origin, true);
}

bool stki_jpeg_reader_read_both(stki_jpeg_reader *const readers[2], const size_t ends[2],
                                size_t origin)
{
    stki_jpeg_reader *left = readers[0];
    stki_jpeg_reader *right = readers[1];
    while (left->mcu < ends[0] && right->mcu < ends[1]) {
        size_t count = stretch_to(left, ends[0]);
        count = stretch_to(right, ends[1]) < count ? stretch_to(right, ends[1]) : count;
        const size_t firsts[] = {left->mcu - origin, right->mcu - origin};
        if (!left->kernels->read_mcu_pairs((stki_scan *[]){&left->scan, &right->scan}, firsts,
                                           count)) {
            return false;
        }
        count_mcus(left, count);
        count_mcus(right, count);
    }
    return move(left, ends[0], origin, true) && move(right, ends[1], origin, true);
}

size_t stki_jpeg_point_size(const stki_jpeg_layout *layout)
{
    return sizeof(uint32_t) + layout->component_count * sizeof(uint16_t);
}

void stki_jpeg_reader_tell(const stki_jpeg_reader *reader, uint8_t *point)
{
    uint32_t position = htole32((uint32_t)reader->scan.position);
    memcpy(point, &position, sizeof position);
    for (size_t index = 0; index < reader->layout->component_count; index++) {
        uint16_t prediction = htole16((uint16_t)reader->scan.predictions[index]);
        memcpy(point + sizeof position + index * sizeof prediction, &prediction, sizeof prediction);
    }
}

bool stki_jpeg_reader_seek(stki_jpeg_reader *reader, size_t mcu, const uint8_t *point)
{
    enter_interval(reader, mcu);
    size_t position = stki_load_le32(point);
    if (position < reader->scan.position || position > reader->scan.end) {
        return false;
    }
    reader->mcu = mcu;
    reader->scan.position = position;
    for (size_t index = 0; index < reader->layout->component_count; index++) {
        reader->scan.predictions[index] =
            (int16_t)stki_load_le16(point + sizeof(uint32_t) + index * sizeof(uint16_t));
    }
    return true;
}
