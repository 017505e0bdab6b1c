/* Moves through the MCUs of a scan, across restart markers, and to and from seek points. */
#ifndef STOKER_PIPELINE_DECODE_JPEG_READER_H
#define STOKER_PIPELINE_DECODE_JPEG_READER_H

#include "pipeline/stages/decode/jpeg_layout.h"

typedef struct stki_jpeg_reader {
    const stki_jpeg_layout *layout;
    const stki_jpeg_kernels *kernels;
    stki_scan scan; /* the caller gives its blocks their targets */
    size_t mcu;     /* the next one, counted from the start of the image */
    size_t next_restart;
    uint32_t *bounds; /* in bits: where each restart interval starts, and where the last ends */
    bool ends_file;   /* nothing follows the end marker */
} stki_jpeg_reader;

/* `bytes` is the rest of the file, from the scan's data on. False unless that has just the restart
 * markers that it should and then the end marker, and with no memory. */
bool stki_jpeg_reader_open(stki_jpeg_reader *reader, const stki_jpeg_layout *layout,
                           const stki_jpeg_kernels *kernels, const uint8_t *bytes, size_t size,
                           stki_arena *scratch);

/* Both go on to MCU `end`, and are false for irregular data. Reading puts MCU `origin` at the
 * blocks' targets, and later ones after it. */
bool stki_jpeg_reader_skip(stki_jpeg_reader *reader, size_t end);
bool stki_jpeg_reader_read(stki_jpeg_reader *reader, size_t end, size_t origin);

/* The same for two readers of one scan, side by side for as long as that can be. */
bool stki_jpeg_reader_read_both(stki_jpeg_reader *const readers[2], const size_t ends[2],
                                size_t origin);

/* A seek point is the position in bits (32 bits), and each component's DC prediction (16 bits), all
 * little-endian. Saved indexes hold them. */
size_t stki_jpeg_point_size(const stki_jpeg_layout *layout);

/* Describes the place before the next MCU. */
void stki_jpeg_reader_tell(const stki_jpeg_reader *reader, uint8_t *point);

/* False if `point` cannot be the place before `mcu`. */
bool stki_jpeg_reader_seek(stki_jpeg_reader *reader, size_t mcu, const uint8_t *point);

#endif
