#include "pipeline/stages/decode/whole_images.h"

#include "kernels/image/kernels.h"
#include "pipeline/cache/cache.h"

/* No crop is scaled down further than the whole image would be. Returns how many plans there are.
 */
static int plan_scales(const stki_decode_plan *fresh, stki_decode_plan plans[STKI_DCT_SCALES])
{
    stki_decode_plan smallest = *fresh;
    stki_decode_plan_narrow(&smallest, (stki_region){0, 0, fresh->height, fresh->width});
    int count = 0;
    do {
        plans[count] = *fresh;
        stki_decode_plan_scale(&plans[count], 1 << count);
    } while (++count < STKI_DCT_SCALES && 1 << count <= smallest.request.divisor);
    return count;
}

static stk_status fill(stki_whole_image *image, stki_decoder *decoder,
                       const stki_decode_plan *plans, int count)
{
    uint8_t *pixels = (uint8_t *)(image + 1);
    for (int scale = 0; scale < count; scale++) {
        stki_failure ignored;
        STKI_TRY(stki_decoder_run(decoder, &plans[scale], pixels, &ignored));
        image->scales[scale] = pixels;
        pixels += stki_decode_plan_size(&plans[scale]);
    }
    return STK_OK;
}

stk_status stki_whole_image_admit(stk_call *call, stki_decoder *decoder,
                                  const stki_decode_plan *plan, const stki_whole_image **image)
{
    *image = NULL;
    stki_decode_plan plans[STKI_DCT_SCALES];
    int count = plan_scales(plan, plans);
    size_t bytes = sizeof **image;
    for (int scale = 0; scale < count; scale++) {
        bytes += stki_decode_plan_size(&plans[scale]);
    }
    size_t working_bytes = stki_decode_plan_memory(plan);
    stki_admission admission;
    if (!stki_call_admit(call, bytes, working_bytes, &admission)) {
        return STK_OK;
    }
    stki_whole_image *added = admission.own;
    *added = (stki_whole_image){.plan = *plan};
    added->plan.file.bytes = NULL;
    stk_status status = stki_call_reserve(call, working_bytes, 0);
    plans[0].file.spare_memory = stki_call_kept_memory(call);
    if (status == STK_OK && fill(added, decoder, plans, count) == STK_OK) {
        *image = stki_call_publish(call, &admission);
    } else {
        stki_call_refuse(call, &admission);
    }
    stki_decoder_trim(decoder, stki_call_kept_memory(call));
    return status;
}

stk_status stki_whole_image_output(stk_call *call, const stki_whole_image *image,
                                   stki_region region)
{
    stki_decode_plan part = image->plan;
    stki_decode_plan whole = image->plan;
    stki_decode_plan_narrow(&part, region);
    stki_decode_plan_scale(&whole, part.request.divisor);
    const stki_region window = stki_decode_plan_window(&whole, &part);
    const uint8_t *pixels = image->scales[__builtin_ctz((unsigned)part.request.divisor)];
    int64_t size = stki_bytes_per_pixel(whole.samples);
    return stki_call_output_window(
        call, 0, pixels + (window.top * whole.width + window.left) * size,
        (int64_t[]){window.height, window.width, whole.samples.channels}, whole.width * size);
}
