#include "pipeline/stages/decode/jpeg.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/image/kernels.h"
#include "lib/base/arith.h"
#include "pipeline/stages/decode/jpeg_direct.h"
#include "pipeline/stages/decode/jpeg_memory.h"
#include "pipeline/stages/decode/jpeg_progressive.h"

#include <jerror.h>

enum {
    CMYK = 4,
    /* Fancy upsampling treats a crop's edges as the image's, and is switched off for very narrow
     * ones. These margins keep both away from the pixels that are wanted. */
    CROP_MARGIN = 2,
    NARROWEST_CROP = 8,
    ROWS_AT_ONCE = 4,
    /* libjpeg-turbo writes around the cache to a row that is aligned, and ours are read again at
     * once. So they are put off alignment on purpose. */
    ROW_ALIGNMENT = 32,
    ROW_MISALIGNMENT = 8
};

static const JOCTET end_marker[] = {0xff, JPEG_EOI};

struct stki_jpeg {
    struct jpeg_decompress_struct decompressor; /* first, so that callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    stki_arena *scratch;
    stki_jpeg_kernels kernels;
    stki_pass_fn *const *passes;
    /* Of the decode under way. */
    stki_jpeg_route route;
    stki_failure *failure;
    int64_t max_scans;
    bool ran_out; /* the file ended before any end marker */
};

/* ---- libjpeg's callbacks ---- */

static _Noreturn void escape_truncated(stki_jpeg *jpeg)
{
    (void)stki_fail(jpeg->failure, STK_E_DATA, "the JPEG is truncated");
    longjmp(jpeg->escape, 1);
}

static _Noreturn void on_error(j_common_ptr common)
{
    stki_jpeg *jpeg = (stki_jpeg *)common;
    if (common->err->msg_code == JERR_OUT_OF_MEMORY) {
        (void)stki_fail_memory(jpeg->failure);
    } else if (jpeg->ran_out) {
        escape_truncated(jpeg);
    } else {
        char text[JMSG_LENGTH_MAX];
        common->err->format_message(common, text);
        (void)stki_fail(jpeg->failure, STK_E_DATA, "bad JPEG: %s", text);
    }
    longjmp(jpeg->escape, 1);
}

/* After any warning but these few, libjpeg would go on with pixels that it made up. */
static void on_message(j_common_ptr common, int level)
{
    int code = common->err->msg_code;
    /* Stray bytes between segments are common, but where no marker follows them, the tail of the
     * file was overwritten. */
    bool harmless = code == JWRN_ADOBE_XFORM || code == JWRN_JFIF_MAJOR ||
                    code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && !((stki_jpeg *)common)->ran_out);
    if (level < 0 && !harmless) {
        on_error(common);
    }
}

static void on_progress(j_common_ptr common)
{
    stki_jpeg *jpeg = (stki_jpeg *)common;
    if (jpeg->decompressor.input_scan_number > jpeg->max_scans) {
        (void)stki_fail(jpeg->failure, STK_E_DATA,
                        "the JPEG has more than %lld scans (the limit is max_scans)",
                        (long long)jpeg->max_scans);
        longjmp(jpeg->escape, 1);
    }
}

static void do_nothing(j_decompress_ptr decompressor)
{
    (void)decompressor;
}

/* Supplies the end marker, once. If more than that was missing, a warning follows. */
static boolean on_empty(j_decompress_ptr decompressor)
{
    stki_jpeg *jpeg = (stki_jpeg *)decompressor;
    if (jpeg->ran_out) {
        escape_truncated(jpeg);
    }
    jpeg->ran_out = true;
    jpeg->source.next_input_byte = end_marker;
    jpeg->source.bytes_in_buffer = sizeof end_marker;
    return TRUE;
}

static void on_skip(j_decompress_ptr decompressor, long count)
{
    stki_jpeg *jpeg = (stki_jpeg *)decompressor;
    size_t size = count > 0 ? (size_t)count : 0;
    if (size > jpeg->source.bytes_in_buffer) {
        escape_truncated(jpeg);
    }
    jpeg->source.next_input_byte += size;
    jpeg->source.bytes_in_buffer -= size;
}

/* ---- Creating and freeing ---- */

static bool create(stki_jpeg *jpeg)
{
    if (setjmp(jpeg->escape)) {
        return false;
    }
    jpeg_create_decompress(&jpeg->decompressor);
    return true;
}

stki_jpeg *stki_jpeg_new(stki_arena *scratch)
{
    stki_jpeg *jpeg = calloc(1, sizeof *jpeg);
    if (!jpeg) {
        return NULL;
    }
    jpeg->decompressor.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    stki_failure failure;
    jpeg->failure = &failure;
    bool created = create(jpeg);
    jpeg->failure = NULL;
    if (!created) {
        stki_jpeg_free(jpeg);
        return NULL;
    }
    stki_jpeg_use_arena(&jpeg->decompressor, scratch);
    jpeg->scratch = scratch;
    jpeg->kernels = stki_jpeg_kernels_choose();
    jpeg->passes = stki_passes_choose();
    jpeg->source = (struct jpeg_source_mgr){
        .init_source = do_nothing,
        .fill_input_buffer = on_empty,
        .skip_input_data = on_skip,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    jpeg->progress.progress_monitor = on_progress;
    jpeg->decompressor.src = &jpeg->source;
    jpeg->decompressor.progress = &jpeg->progress;
    return jpeg;
}

void stki_jpeg_free(stki_jpeg *jpeg)
{
    if (jpeg) {
        jpeg_destroy_decompress(&jpeg->decompressor);
        free(jpeg);
    }
}

/* ---- Decoding. Any of these may leave through `escape`. ---- */

/* Whether the scans gave every component, and of a progressive file every bit. */
static bool has_all_scans(j_decompress_ptr decompressor)
{
    for (int component = 0; component < decompressor->num_components; component++) {
        if (!decompressor->comp_info[component].quant_table) {
            return false;
        }
        for (int index = 0; decompressor->progressive_mode && index < DCTSIZE2; index++) {
            if (decompressor->coef_bits[component][index] != 0) {
                return false;
            }
        }
    }
    return true;
}

/* A file that ends between two scans raises no warning. Nor does an arithmetic-coded one that ends
 * anywhere, so only its end marker shows it to be whole. */
static void check_scans(stki_jpeg *jpeg)
{
    j_decompress_ptr decompressor = &jpeg->decompressor;
    if (jpeg->ran_out && (decompressor->arith_code || !has_all_scans(decompressor))) {
        escape_truncated(jpeg);
    }
    for (int component = 0; component < decompressor->num_components; component++) {
        if (!decompressor->comp_info[component].quant_table) {
            escape_truncated(jpeg);
        }
    }
}

/* libjpeg-turbo smooths an incomplete progressive image differently at a crop's edge, and before
 * 3.0 it reads uninitialised memory when it crops and scales 4x2 or 2x4 sampling. */
static bool can_crop(j_decompress_ptr decompressor)
{
    const int unusual_sampling = 8;
    bool scaled = decompressor->scale_denom > 1;
    return has_all_scans(decompressor) &&
           !(scaled &&
             decompressor->max_h_samp_factor * decompressor->max_v_samp_factor >= unusual_sampling);
}

/* Returns the first column that will be decoded. */
static int64_t narrow_to(j_decompress_ptr decompressor, const stki_region *region)
{
    int64_t full = decompressor->output_width;
    int64_t left = stki_max(region->left - CROP_MARGIN, 0);
    int64_t right = stki_max(region->left + region->width + CROP_MARGIN, left + NARROWEST_CROP);
    right = stki_min(right, full);
    left = stki_clamp(right - NARROWEST_CROP, 0, left);
    JDIMENSION first = (JDIMENSION)left;
    JDIMENSION width = (JDIMENSION)(right - left);
    jpeg_crop_scanline(decompressor, &first, &width);
    return first;
}

/* Like Pillow and djpeg, takes the ink to be inverted, as Adobe's programs store it. */
static void cmyk_to_rgb(uint8_t *target, const uint8_t *source, size_t count)
{
    for (; count > 0; count--, target += STKI_RGB, source += CMYK) {
        for (size_t channel = 0; channel < STKI_RGB; channel++) {
            target[channel] = (uint8_t)((source[channel] * source[3] + UINT8_MAX / 2) / UINT8_MAX);
        }
    }
}

/* Reads on to row `end`, and keeps what lies in `region`, whose `left` counts decoded columns. */
static void read_rows(j_decompress_ptr decompressor, const stki_region *region, int64_t end,
                      uint8_t *pixels)
{
    size_t components = (size_t)decompressor->output_components;
    size_t stride = stki_align_up(decompressor->output_width * components, ROW_ALIGNMENT);
    uint8_t *buffer = decompressor->mem->alloc_large((j_common_ptr)decompressor, JPOOL_IMAGE,
                                                     ROWS_AT_ONCE * stride + ROW_MISALIGNMENT);
    JSAMPROW rows[ROWS_AT_ONCE];
    for (size_t index = 0; index < ROWS_AT_ONCE; index++) {
        rows[index] = buffer + ROW_MISALIGNMENT + index * stride;
    }
    size_t width = (size_t)region->width;
    while (decompressor->output_scanline < end) {
        int64_t row = decompressor->output_scanline - region->top;
        int64_t wanted = stki_min(ROWS_AT_ONCE, end - decompressor->output_scanline);
        JDIMENSION count = jpeg_read_scanlines(decompressor, rows, (JDIMENSION)wanted);
        for (JDIMENSION index = 0; index < count; index++, row++) {
            if (row < 0 || row >= region->height) {
                continue;
            }
            uint8_t *target = pixels + (size_t)row * width * STKI_RGB;
            const uint8_t *source = rows[index] + (size_t)region->left * components;
            if (components == CMYK) {
                cmyk_to_rgb(target, source, width);
            } else {
                memcpy(target, source, width * STKI_RGB);
            }
        }
    }
}

static void read_header(j_decompress_ptr decompressor, const stki_image_file *file)
{
    jpeg_read_header(decompressor, TRUE);
    if (decompressor->image_height != file->height || decompressor->image_width != file->width) {
        ERREXIT(decompressor, JERR_SOF_DUPLICATE);
    }
}

static void start(stki_jpeg *jpeg, int32_t divisor)
{
    j_decompress_ptr decompressor = &jpeg->decompressor;
    decompressor->out_color_space = decompressor->num_components == CMYK ? JCS_CMYK : JCS_RGB;
    decompressor->dct_method = JDCT_ISLOW;
    decompressor->do_fancy_upsampling = TRUE;
    decompressor->scale_num = 1;
    decompressor->scale_denom = (unsigned)divisor;
    jpeg_start_decompress(decompressor);
    check_scans(jpeg);
}

static stki_jpeg_route decode_directly(stki_jpeg *jpeg, const stki_image_file *file,
                                       const stki_jpeg_request *request, uint8_t *pixels)
{
    const struct jpeg_decompress_struct *header = &jpeg->decompressor;
    if (!header->progressive_mode) {
        return stki_jpeg_decode_directly(header, file, request, pixels, &jpeg->kernels,
                                         jpeg->scratch);
    }
    /* As for sequential files, plain C kernels and no index mean libjpeg alone. */
    bool is_tried = !jpeg->ran_out && (jpeg->kernels.has_simd || request->index);
    return is_tried && stki_jpeg_decode_progressive(header, file, request, pixels, &jpeg->kernels,
                                                    jpeg->passes, jpeg->scratch)
               ? STKI_JPEG_PROGRESSIVE
               : STKI_JPEG_LIBRARY;
}

static void decode(stki_jpeg *jpeg, const stki_image_file *file, const stki_jpeg_request *request,
                   uint8_t *pixels)
{
    j_decompress_ptr decompressor = &jpeg->decompressor;
    read_header(decompressor, file);
    jpeg->route = decode_directly(jpeg, file, request, pixels);
    if (jpeg->route != STKI_JPEG_LIBRARY) {
        return;
    }
    start(jpeg, request->divisor);
    stki_region region = request->region;
    if (can_crop(decompressor)) {
        region.left -= narrow_to(decompressor, &region);
        jpeg_skip_scanlines(decompressor, (JDIMENSION)region.top);
    }
    /* A file that does not end with its marker may be truncated, and the verdict on that must not
     * depend on the region. */
    const uint8_t *tail = file->bytes + file->size - sizeof end_marker;
    if (memcmp(tail, end_marker, sizeof end_marker) == 0 || jpeg_input_complete(decompressor)) {
        bool reads_on = request->checks_all && !jpeg_input_complete(decompressor);
        read_rows(decompressor, &region,
                  reads_on ? decompressor->output_height : region.top + region.height, pixels);
        return;
    }
    read_rows(decompressor, &region, decompressor->output_height, pixels);
    while (!jpeg_input_complete(decompressor)) {
        jpeg_consume_input(decompressor);
    }
    check_scans(jpeg);
}

static stk_status try_decode(stki_jpeg *jpeg, const stki_image_file *file,
                             const stki_jpeg_request *request, uint8_t *pixels)
{
    if (setjmp(jpeg->escape)) {
        return jpeg->failure->status;
    }
    decode(jpeg, file, request, pixels);
    return STK_OK;
}

stk_status stki_jpeg_decode(stki_jpeg *jpeg, const stki_image_file *file,
                            const stki_jpeg_request *request, uint8_t *pixels,
                            stki_failure *failure)
{
    jpeg->failure = failure;
    jpeg->max_scans = request->max_scans;
    jpeg->ran_out = false;
    jpeg->route = STKI_JPEG_LIBRARY;
    jpeg->source.next_input_byte = file->bytes;
    jpeg->source.bytes_in_buffer = file->size;
    stk_status status = try_decode(jpeg, file, request, pixels);

    /* libjpeg would lend this file's tables to a later one that lacks its own. */
    j_decompress_ptr decompressor = &jpeg->decompressor;
    jpeg_abort_decompress(decompressor);
    memset(decompressor->quant_tbl_ptrs, 0, sizeof decompressor->quant_tbl_ptrs);
    memset(decompressor->dc_huff_tbl_ptrs, 0, sizeof decompressor->dc_huff_tbl_ptrs);
    memset(decompressor->ac_huff_tbl_ptrs, 0, sizeof decompressor->ac_huff_tbl_ptrs);
    return status;
}

stki_jpeg_route stki_jpeg_last_route(const stki_jpeg *jpeg)
{
    return jpeg->route;
}
