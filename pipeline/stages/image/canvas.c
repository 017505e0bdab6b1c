#include "pipeline/stages/image/canvas.h"

#include <string.h>

stk_status stki_need_grey_or_rgb(const void *arguments, stki_image *image, stki_failure *failure)
{
    if (image->format.channels != 1 && image->format.channels != STKI_RGB) {
        return stki_fail(failure, STK_E_INVALID,
                         "this needs one or three channels, and field \"%s\" has %lld",
                         *(const char *const *)arguments, (long long)image->format.channels);
    }
    return STK_OK;
}

stk_status stki_canvas_open(stki_canvas *canvas, const stki_image *image)
{
    canvas->image = *image;
    canvas->count = (size_t)(image->height * image->width);
    canvas->channels = (size_t)image->format.channels;
    if (!canvas->tables) {
        canvas->tables = stk_call_scratch(canvas->call, STKI_RGB * sizeof *canvas->tables);
    }
    return canvas->tables ? STK_OK : STK_E_NOMEM;
}

/* One piece serves all of a sample's operations and fields, and so stays in the cache. */
uint8_t *stki_canvas_room(stki_canvas *canvas, size_t size)
{
    if (size > canvas->room_size) {
        canvas->room = stk_call_scratch(canvas->call, size);
        canvas->room_size = canvas->room ? size : 0;
    }
    return canvas->room;
}

/* ---- Tables ---- */

static void compose(uint8_t earlier[STKI_LEVELS], const uint8_t later[STKI_LEVELS])
{
    for (size_t level = 0; level < STKI_LEVELS; level++) {
        earlier[level] = later[earlier[level]];
    }
}

static const uint8_t *waiting_table(const stki_canvas *canvas, size_t channel)
{
    return canvas->tables[canvas->table_count > 1 ? channel : 0];
}

void stki_canvas_map(stki_canvas *canvas, const uint8_t table[STKI_LEVELS])
{
    for (size_t channel = 0; channel < canvas->table_count; channel++) {
        compose(canvas->tables[channel], table);
    }
    if (canvas->table_count == 0) {
        memcpy(canvas->tables[canvas->table_count++], table, STKI_LEVELS);
    }
}

void stki_canvas_map_channel(stki_canvas *canvas, size_t channel, const uint8_t table[STKI_LEVELS])
{
    if (canvas->table_count == 0) {
        for (size_t level = 0; level < STKI_LEVELS; level++) {
            canvas->tables[0][level] = (uint8_t)level;
        }
        canvas->table_count = 1;
    }
    for (; canvas->table_count < canvas->channels; canvas->table_count++) {
        memcpy(canvas->tables[canvas->table_count], canvas->tables[0], STKI_LEVELS);
    }
    compose(canvas->tables[channel], table);
}

static void apply_tables(stki_canvas *canvas)
{
    if (canvas->table_count == 0) {
        return;
    }
    if (canvas->has_planes) {
        for (size_t channel = 0; channel < canvas->channels; channel++) {
            canvas->summaries[channel] = STKI_NO_VALUES;
            canvas->kernels->look_up(&canvas->summaries[channel], canvas->planes[channel],
                                     canvas->count, waiting_table(canvas, channel));
        }
    } else {
        canvas->kernels->look_up(&STKI_NO_VALUES, canvas->image.data,
                                 canvas->count * canvas->channels, canvas->tables[0]);
    }
    canvas->has_summaries = canvas->has_planes;
    canvas->table_count = 0;
}

/* ---- Planes ---- */

static bool is_interleaved(const stki_canvas *canvas)
{
    return stki_interleaved_count(&canvas->image.format) > 1;
}

/* The planes in the order that the image has them. The room starts with the spare one. */
static uint8_t *stored_plane(const stki_canvas *canvas, size_t index)
{
    uint8_t *first = is_interleaved(canvas) ? canvas->room + canvas->count : canvas->image.data;
    return first + index * canvas->count;
}

uint8_t *stki_canvas_spare_plane(const stki_canvas *canvas)
{
    return canvas->room;
}

/* Tables that wait go on waiting. */
static stk_status make_planes(stki_canvas *canvas)
{
    if (canvas->has_planes) {
        return STK_OK;
    }
    if (!stki_canvas_room(canvas, canvas->count * (is_interleaved(canvas) ? 1 + STKI_RGB : 1))) {
        return STK_E_NOMEM;
    }
    if (is_interleaved(canvas)) {
        uint8_t *const stored[] = {stored_plane(canvas, 0), stored_plane(canvas, 1),
                                   stored_plane(canvas, 2)};
        canvas->image_kernels->split(stored, canvas->image.data, canvas->count);
    }
    for (size_t channel = 0; channel < canvas->channels; channel++) {
        canvas->planes[channel] =
            stored_plane(canvas, stki_stored_channel(&canvas->image.format, channel));
    }
    canvas->has_planes = true;
    return STK_OK;
}

stk_status stki_canvas_planes(stki_canvas *canvas)
{
    STKI_TRY(make_planes(canvas));
    apply_tables(canvas);
    canvas->has_summaries = false;
    return STK_OK;
}

void stki_canvas_settle(stki_canvas *canvas)
{
    apply_tables(canvas);
    if (canvas->has_planes && is_interleaved(canvas)) {
        const uint8_t *const stored[] = {stored_plane(canvas, 0), stored_plane(canvas, 1),
                                         stored_plane(canvas, 2)};
        canvas->image_kernels->merge(canvas->image.data, stored, canvas->count);
    }
    canvas->has_planes = false;
    canvas->has_summaries = false;
}

/* ---- Statistics ---- */

stk_status stki_canvas_summarize(stki_canvas *canvas)
{
    STKI_TRY(make_planes(canvas));
    apply_tables(canvas);
    for (size_t channel = 0; !canvas->has_summaries && channel < canvas->channels; channel++) {
        canvas->summaries[channel] = STKI_NO_VALUES;
        canvas->kernels->summarize(&canvas->summaries[channel], canvas->planes[channel],
                                   canvas->count);
    }
    canvas->has_summaries = true;
    return STK_OK;
}

/* A table that waits is applied to the counts, and not to the pixels. */
stk_status stki_canvas_count_levels(stki_canvas *canvas, size_t channel,
                                    int64_t counts[STKI_LEVELS])
{
    STKI_TRY(make_planes(canvas));
    int64_t before[STKI_LEVELS];
    stki_count_levels(before, canvas->planes[channel], canvas->count);
    memset(counts, 0, sizeof before);
    for (size_t level = 0; level < STKI_LEVELS; level++) {
        counts[canvas->table_count ? waiting_table(canvas, channel)[level] : level] +=
            before[level];
    }
    return STK_OK;
}
