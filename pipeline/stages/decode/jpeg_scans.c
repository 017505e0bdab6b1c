#include "pipeline/stages/decode/jpeg_scans.h"

#include <string.h>

#include "lib/base/bytes.h"

enum {
    MARKER_PREFIX = 0xff,
    MARKER_HUFFMAN_TABLES = 0xc4,
    MARKER_SCAN = 0xda,
    MARKER_RESTART_INTERVAL = 0xdd,
    MARKER_LAST_APPLICATION = 0xef,
    RESTART_KINDS = 8,
    /* A scan's segment, less its length and two bytes for each component. */
    SCAN_FIXED_SIZE = 4,
    LARGEST_SHIFT = 13,
    LAST_INDEX = STKI_BLOCK_SIZE - 1,
    NO_BITS_YET = -1,
    /* Positions in bits must fit 32 bits. */
    LARGEST_FILE = 1 << 28
};

typedef struct huffman_table {
    const uint8_t *counts; /* NULL until it is defined */
    const uint8_t *symbols;
} huffman_table;

typedef struct parser {
    const struct jpeg_decompress_struct *header;
    const stki_jpeg_layout *layout;
    const stki_jpeg_kernels *kernels;
    stki_arena *scratch;
    const uint8_t *next;
    const uint8_t *end;
    uint8_t *data; /* of all scans, without stuffed zeros and markers */
    size_t size;
    size_t restart_interval;
    huffman_table tables[2][NUM_HUFF_TBLS]; /* DC, then AC */
    /* The lowest bit that each coefficient has been given. */
    int8_t shifts[STKI_MOST_COMPONENTS][STKI_BLOCK_SIZE];
} parser;

/* ---- A scan ---- */

static bool read_band(stki_jpeg_scan *scan, const uint8_t *fields)
{
    int first = fields[0];
    int last = fields[1];
    int before = fields[2] >> 4;
    int shift = fields[2] & 0xf;
    scan->kind = first == 0 ? (before ? STKI_REFINE_DC : STKI_FIRST_DC)
                            : (before ? STKI_REFINE_AC : STKI_FIRST_AC);
    scan->pass.top = LAST_INDEX - first;
    scan->pass.bottom = LAST_INDEX - last;
    scan->pass.shift = shift;
    return first <= last && last <= (first == 0 ? 0 : LAST_INDEX) && shift <= LARGEST_SHIFT &&
           (before == 0 || before == shift + 1);
}

/* False unless the scan is the next one for its band of a component. */
static bool progress(int8_t *shifts, const stki_jpeg_scan *scan)
{
    const stki_pass *pass = &scan->pass;
    bool is_first = scan->kind == STKI_FIRST_DC || scan->kind == STKI_FIRST_AC;
    for (int index = LAST_INDEX - pass->top; index <= LAST_INDEX - pass->bottom; index++) {
        if (shifts[index] != (is_first ? NO_BITS_YET : pass->shift + 1)) {
            return false;
        }
        shifts[index] = (int8_t)pass->shift;
    }
    return shifts[0] != NO_BITS_YET;
}

static const stki_codebook *build_book(parser *from, const stki_jpeg_scan *scan, int numbers)
{
    bool is_ac = scan->kind != STKI_FIRST_DC;
    int number = is_ac ? numbers & 0xf : numbers >> 4;
    if (number >= NUM_HUFF_TBLS || !from->tables[is_ac][number].counts) {
        return NULL;
    }
    const huffman_table *table = &from->tables[is_ac][number];
    stki_codebook *book = stki_arena_take(from->scratch, sizeof *book);
    return book && stki_codebook_build(book, table->counts, table->symbols, scan->kind,
                                       scan->pass.shift)
               ? book
               : NULL;
}

/* `fields` has the component's id and the numbers of its tables. */
static bool add_component(parser *from, stki_jpeg_scan *scan, const uint8_t *fields, bool is_alone)
{
    const stki_jpeg_layout *layout = from->layout;
    const jpeg_component_info *infos = from->header->comp_info;
    stki_pass *pass = &scan->pass;
    size_t index = 0;
    while (index < layout->component_count && infos[index].component_id != fields[0]) {
        index++;
    }
    if (index == layout->component_count || !progress(from->shifts[index], scan) ||
        (pass->block_count > 0 && index <= pass->blocks[pass->block_count - 1].component)) {
        return false;
    }
    stki_pass_block block = {.component = index};
    if (scan->kind != STKI_REFINE_DC) {
        block.book = build_book(from, scan, fields[1]);
        if (!block.book) {
            return false;
        }
    }
    const stki_jpeg_component *component = &layout->components[index];
    for (size_t count = is_alone ? 1 : component->h_blocks * component->v_blocks; count > 0;
         count--) {
        pass->blocks[pass->block_count++] = block;
    }
    scan->columns = is_alone ? infos[index].width_in_blocks : layout->columns;
    scan->rows = is_alone ? infos[index].height_in_blocks : layout->rows;
    return true;
}

/* Copies the data up to the next marker, and stops at that. False if there is none. */
static bool unstuff(parser *from)
{
    from->size += from->kernels->unstuff(from->data + from->size, &from->next, from->end);
    return from->end - from->next >= 2;
}

static bool read_intervals(parser *from, stki_jpeg_scan *scan)
{
    size_t mcus = scan->columns * scan->rows;
    scan->restart_interval = from->restart_interval ? from->restart_interval : mcus;
    size_t intervals = (mcus - 1) / scan->restart_interval + 1;
    if (intervals > (size_t)(from->end - from->next) / 2) {
        return false;
    }
    uint32_t *bounds = stki_arena_take(from->scratch, (intervals + 1) * sizeof *bounds);
    if (!bounds) {
        return false;
    }
    scan->bounds = bounds;
    bounds[0] = (uint32_t)(from->size * 8);
    for (size_t closed = 0; unstuff(from); from->next += 2) {
        bounds[++closed] = (uint32_t)(from->size * 8);
        if (closed == intervals) {
            return true;
        }
        if (from->next[1] != JPEG_RST0 + (closed - 1) % RESTART_KINDS) {
            break;
        }
    }
    return false;
}

static stki_jpeg_scan *read_scan(parser *from, const uint8_t *body, size_t size)
{
    size_t components = size > 0 ? body[0] : 0;
    stki_jpeg_scan *scan = stki_arena_zeroed(from->scratch, 1, sizeof *scan);
    if (!scan || components == 0 || size != SCAN_FIXED_SIZE + 2 * components ||
        !read_band(scan, body + 1 + 2 * components) ||
        (components > 1 && scan->pass.top != LAST_INDEX)) {
        return NULL;
    }
    for (size_t index = 0; index < components; index++) {
        if (!add_component(from, scan, body + 1 + 2 * index, components == 1)) {
            return NULL;
        }
    }
    scan->pass.data = from->data;
    return read_intervals(from, scan) ? scan : NULL;
}

/* ---- The segments between scans ---- */

static bool read_tables(parser *from, const uint8_t *body, size_t size)
{
    const size_t fixed_size = 1 + STKI_CODE_LENGTHS;
    while (size >= fixed_size) {
        size_t symbols = 0;
        for (size_t length = 1; length <= STKI_CODE_LENGTHS; length++) {
            symbols += body[length];
        }
        int is_ac = body[0] >> 4;
        int number = body[0] & 0xf;
        if (is_ac > 1 || number >= NUM_HUFF_TBLS || symbols > STKI_MOST_CODES ||
            symbols > size - fixed_size) {
            return false;
        }
        from->tables[is_ac][number] = (huffman_table){body + 1, body + fixed_size};
        body += fixed_size + symbols;
        size -= fixed_size + symbols;
    }
    return size == 0;
}

/* `from` stands at the segment's length. New quantisation tables are among what it declines. */
static bool read_segment(parser *from, int marker, stki_jpeg_scans *scans)
{
    size_t left = (size_t)(from->end - from->next);
    size_t length = left >= 2 ? stki_load_be16(from->next) : 0;
    if (length < 2 || length > left) {
        return false;
    }
    const uint8_t *body = from->next + 2;
    size_t size = length - 2;
    from->next += length;
    switch (marker) {
    case MARKER_SCAN:
        if (scans->count == STKI_MOST_SCANS) {
            return false;
        }
        scans->scans[scans->count] = read_scan(from, body, size);
        return scans->scans[scans->count++] != NULL;
    case MARKER_HUFFMAN_TABLES:
        return read_tables(from, body, size);
    case MARKER_RESTART_INTERVAL:
        from->restart_interval = size == 2 ? stki_load_be16(body) : 0;
        return size == 2;
    default:
        return marker == JPEG_COM || (marker >= JPEG_APP0 && marker <= MARKER_LAST_APPLICATION);
    }
}

static huffman_table table_of(const JHUFF_TBL *table)
{
    return table ? (huffman_table){table->bits + 1, table->huffval} : (huffman_table){0};
}

/* Otherwise libjpeg would smooth the blocks. */
static bool is_complete(const parser *from)
{
    static const int8_t whole[STKI_MOST_COMPONENTS][STKI_BLOCK_SIZE];
    return memcmp(from->shifts, whole, from->layout->component_count * sizeof *whole) == 0;
}

bool stki_jpeg_scans_read(stki_jpeg_scans *scans, const struct jpeg_decompress_struct *header,
                          const stki_jpeg_layout *layout, const stki_jpeg_kernels *kernels,
                          int64_t max_scans, stki_arena *scratch)
{
    const struct jpeg_source_mgr *source = header->src;
    if (source->bytes_in_buffer > LARGEST_FILE) {
        return false;
    }
    parser from = {
        .header = header,
        .layout = layout,
        .kernels = kernels,
        .scratch = scratch,
        /* Back to the first scan's length, so that it is read like the others. */
        .next = source->next_input_byte - (2 + SCAN_FIXED_SIZE + 2 * header->comps_in_scan),
        .end = source->next_input_byte + source->bytes_in_buffer,
        .data = stki_arena_take(scratch, source->bytes_in_buffer + STKI_PASS_SLACK),
        .restart_interval = header->restart_interval,
    };
    if (!from.data) {
        return false;
    }
    memset(from.shifts, NO_BITS_YET, sizeof from.shifts);
    for (size_t number = 0; number < NUM_HUFF_TBLS; number++) {
        from.tables[0][number] = table_of(header->dc_huff_tbl_ptrs[number]);
        from.tables[1][number] = table_of(header->ac_huff_tbl_ptrs[number]);
    }
    scans->count = 0;
    for (int marker = MARKER_SCAN; marker != JPEG_EOI; from.next += 2) {
        if (!read_segment(&from, marker, scans) || from.end - from.next < 2 ||
            from.next[0] != MARKER_PREFIX) {
            return false;
        }
        marker = from.next[1];
    }
    memset(from.data + from.size, 0, STKI_PASS_SLACK);
    return (int64_t)scans->count <= max_scans && is_complete(&from);
}
