#include "pipeline/stages/decode/jpeg_layout.h"

static size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static bool is_simple(const struct jpeg_decompress_struct *header)
{
    if (header->arith_code || header->data_precision != 8 ||
        header->jpeg_color_space == JCS_UNKNOWN || header->num_components > STKI_MOST_COMPONENTS) {
        return false;
    }
    int blocks = 0;
    for (int index = 0; index < header->num_components; index++) {
        const jpeg_component_info *info = &header->comp_info[index];
        if (header->max_h_samp_factor % info->h_samp_factor != 0 ||
            header->max_v_samp_factor % info->v_samp_factor != 0) {
            return false;
        }
        blocks += info->h_samp_factor * info->v_samp_factor;
    }
    return blocks <= STKI_MOST_MCU_BLOCKS;
}

static bool has_one_scan(const struct jpeg_decompress_struct *header)
{
    bool is_whole = !header->progressive_mode && header->comps_in_scan == header->num_components;
    for (int index = 0; is_whole && index < header->num_components; index++) {
        is_whole = header->cur_comp_info[index] == &header->comp_info[index];
    }
    return is_whole;
}

static bool read_quantizer(stki_quantizer *quantizer, JQUANT_TBL *const *given, int number)
{
    return number >= 0 && number < NUM_QUANT_TBLS && given[number] &&
           stki_quantizer_build(quantizer, given[number]->quantval);
}

/* `built` keeps the tables by number, since components share them. */
static stki_huffman *table_for(JHUFF_TBL *const *given, int number, bool is_dc,
                               stki_huffman **built, stki_arena *scratch)
{
    if (number < 0 || number >= NUM_HUFF_TBLS || !given[number]) {
        return NULL;
    }
    if (!built[number]) {
        stki_huffman *table = stki_arena_take(scratch, sizeof *table);
        if (table &&
            stki_huffman_build(table, given[number]->bits, given[number]->huffval, is_dc)) {
            built[number] = table;
        }
    }
    return built[number];
}

static bool read_tables(stki_jpeg_layout *layout, const struct jpeg_decompress_struct *header,
                        stki_arena *scratch)
{
    stki_huffman *dc[NUM_HUFF_TBLS] = {0};
    stki_huffman *ac[NUM_HUFF_TBLS] = {0};
    for (size_t index = 0; index < layout->component_count; index++) {
        const jpeg_component_info *info = &header->comp_info[index];
        stki_jpeg_component *component = &layout->components[index];
        component->dc = table_for(header->dc_huff_tbl_ptrs, info->dc_tbl_no, true, dc, scratch);
        component->ac = table_for(header->ac_huff_tbl_ptrs, info->ac_tbl_no, false, ac, scratch);
        if (!component->dc || !component->ac) {
            return false;
        }
    }
    return true;
}

/* libjpeg-turbo's choices. It scales a subsampled component less, if that spares upsampling it both
 * ways. It interpolates only to double, and neither at 1/8 size nor across two samples or fewer. */
static void plan_stretching(stki_jpeg_component *component, const stki_jpeg_layout *layout,
                            const struct jpeg_decompress_struct *header, size_t divisor)
{
    size_t side = STKI_BLOCK_SIDE / divisor;
    size_t across = layout->mcu_width / side / component->h_blocks;
    size_t down = layout->mcu_height / side / component->v_blocks;
    for (; side < STKI_BLOCK_SIDE && across % 2 == 0 && down % 2 == 0; side *= 2) {
        across /= 2;
        down /= 2;
    }
    component->side = side;
    component->h_expand = across;
    component->v_expand = down;
    component->width = divide_up(header->image_width, divisor * across);
    component->height = divide_up(header->image_height, divisor * down);
    component->interpolates = divisor < STKI_BLOCK_SIDE && down <= 2 &&
                              (across == 2 ? component->width > 2 : across == 1 && down == 2);
}

bool stki_jpeg_layout_measure(stki_jpeg_layout *layout, const struct jpeg_decompress_struct *header,
                              size_t divisor)
{
    if (!is_simple(header)) {
        return false;
    }
    /* The MCU of a lone component is one block, whatever sampling it claims. */
    bool is_lone = header->num_components == 1;
    size_t most_across = is_lone ? 1 : (size_t)header->max_h_samp_factor;
    size_t most_down = is_lone ? 1 : (size_t)header->max_v_samp_factor;
    layout->colors = header->jpeg_color_space;
    layout->component_count = (size_t)header->num_components;
    layout->mcu_width = most_across * STKI_BLOCK_SIDE / divisor;
    layout->mcu_height = most_down * STKI_BLOCK_SIDE / divisor;
    layout->columns = divide_up(header->image_width, most_across * STKI_BLOCK_SIDE);
    layout->rows = divide_up(header->image_height, most_down * STKI_BLOCK_SIDE);
    layout->restart_interval =
        header->restart_interval ? header->restart_interval : layout->columns * layout->rows;
    layout->rows_at_once = (size_t)header->max_v_samp_factor / most_down;
    layout->look_ahead = 0;
    for (size_t index = 0; index < layout->component_count; index++) {
        stki_jpeg_component *component = &layout->components[index];
        component->h_blocks = is_lone ? 1 : (size_t)header->comp_info[index].h_samp_factor;
        component->v_blocks = is_lone ? 1 : (size_t)header->comp_info[index].v_samp_factor;
        plan_stretching(component, layout, header, divisor);
        if (component->interpolates && component->v_expand == 2) {
            layout->look_ahead = most_down;
        }
        if (!read_quantizer(&component->quantizer, header->quant_tbl_ptrs,
                            header->comp_info[index].quant_tbl_no)) {
            return false;
        }
    }
    return true;
}

bool stki_jpeg_layout_read(stki_jpeg_layout *layout, const struct jpeg_decompress_struct *header,
                           size_t divisor, stki_arena *scratch)
{
    return has_one_scan(header) && stki_jpeg_layout_measure(layout, header, divisor) &&
           read_tables(layout, header, scratch);
}
