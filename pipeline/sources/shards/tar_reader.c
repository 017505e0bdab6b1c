#include "pipeline/sources/shards/tar_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/storage/path.h"

enum {
    BLOCK_SIZE = STKI_TAR_BLOCK_SIZE,
    /* Where a header's fields lie. */
    NAME_LENGTH = 100,
    SIZE_AT = 124,
    SIZE_LENGTH = 12,
    CHECKSUM_AT = 148,
    CHECKSUM_LENGTH = 8,
    TYPE_AT = 156,
    LINK_AT = 157,
    MAGIC_AT = 257,
    PREFIX_AT = 345,
    PREFIX_LENGTH = 155,
    /* In a GNU sparse header and in each block of its map: whether another such block follows. */
    HEADER_CONTINUES_AT = 482,
    MAP_CONTINUES_AT = 504,

    END_MARKER_SIZE = 2 * BLOCK_SIZE,
    /* Most tools pad an archive with zeros to a multiple of this. */
    USUAL_RECORD_SIZE = 20 * BLOCK_SIZE,
    MOST_PADDING = 8 << 20,
    LARGEST_EXTENSION = 16 << 20
};

/* Leaves room to add offsets. */
#define LARGEST_NUMBER (INT64_C(1) << 60)

/* What extension headers say about the member that follows them. */
typedef struct overrides {
    bool has_name;
    bool has_link;
    bool is_pax;
    bool is_sparse;
    bool has_sparse_name;
    bool name_too_long;
    int64_t size;
} overrides;

/* Returns how many bytes were digits. `*value` becomes -1 if it is too large. */
static size_t parse_digits(const uint8_t *text, size_t length, int base, int64_t *value)
{
    size_t count = 0;
    for (*value = 0; count < length && text[count] >= '0' && text[count] < '0' + base; count++) {
        bool fits = *value >= 0 && *value < LARGEST_NUMBER / base;
        *value = fits ? *value * base + (text[count] - '0') : -1;
    }
    return count;
}

/* Octal, or base 256 after a byte with only its top bit set. -1 for anything else. */
static int64_t parse_number(const uint8_t *field, size_t length)
{
    int64_t value = 0;
    if (field[0] == 0x80) {
        for (size_t at = 1; at < length && value >= 0; at++) {
            value = value < LARGEST_NUMBER >> 8 ? value << 8 | field[at] : -1;
        }
        return value;
    }
    size_t at = 0;
    while (at < length && field[at] == ' ') {
        at++;
    }
    at += parse_digits(field + at, length - at, 8, &value);
    return at == length || field[at] == ' ' || field[at] == '\0' ? value : -1;
}

bool stki_tar_is_header(const uint8_t *data, size_t size)
{
    int64_t stored = size < BLOCK_SIZE ? -1 : parse_number(data + CHECKSUM_AT, CHECKSUM_LENGTH);
    if (stored <= 0) {
        return false;
    }
    /* The checksum counts its own field as spaces. Some old tools summed signed bytes. */
    int32_t sum = 0;
    int32_t high_bytes = 0;
    for (size_t at = 0; at < BLOCK_SIZE; at++) {
        sum += data[at];
        high_bytes += data[at] >> 7;
    }
    for (size_t at = CHECKSUM_AT; at < CHECKSUM_AT + CHECKSUM_LENGTH; at++) {
        sum += ' ' - data[at];
    }
    return (stored == sum || stored == sum - 256 * high_bytes) &&
           parse_number(data + SIZE_AT, SIZE_LENGTH) >= 0;
}

void stki_tar_start(stki_tar_reader *reader, stki_input *input)
{
    *reader = (stki_tar_reader){.input = input,
                                .extension = reader->extension,
                                .extension_capacity = reader->extension_capacity};
}

void stki_tar_release(stki_tar_reader *reader)
{
    free(reader->extension);
}

static stk_status fail_truncated(stki_tar_reader *reader, int64_t end, stki_failure *failure)
{
    reader->ended = true;
    if (end < reader->next_header && *reader->member.name) {
        return stki_fail(failure, STK_E_DATA, "the file is truncated at byte %" PRId64 ", in %s",
                         end, reader->member.name);
    }
    return stki_fail(failure, STK_E_DATA, "the file is truncated at byte %" PRId64, end);
}

static stk_status fail_damaged(stki_tar_reader *reader, const char *what, stki_failure *failure)
{
    return stki_fail(failure, STK_E_DATA, "the file is damaged at byte %" PRId64 ": %s",
                     reader->member.offset, what);
}

/* Passes on a status of the input, which cannot go on after a failure. */
static stk_status from_input(stki_tar_reader *reader, stk_status status)
{
    reader->ended = reader->ended || status != STK_OK;
    return status;
}

/* Reads the block at `next_header`, or gives STK_END if there is no whole one. */
static stk_status read_block(stki_tar_reader *reader, stki_failure *failure)
{
    int64_t rest = reader->next_header - stki_input_offset(reader->input);
    int64_t skipped;
    size_t got;
    STKI_TRY(from_input(reader, stki_input_skip(reader->input, rest, &skipped, failure)));
    STKI_TRY(from_input(reader,
                        stki_input_read(reader->input, reader->header, BLOCK_SIZE, &got, failure)));
    if (got < BLOCK_SIZE) {
        return STK_END;
    }
    reader->next_header += BLOCK_SIZE;
    return STK_OK;
}

static bool is_zero(const uint8_t *block)
{
    return block[0] == 0 && memcmp(block, block + 1, BLOCK_SIZE - 1) == 0;
}

static stk_status finish(stki_tar_reader *reader, int64_t zeros, stki_failure *failure)
{
    reader->ended = true;
    if (reader->lost) {
        return STK_END;
    }
    if (zeros > MOST_PADDING) {
        return fail_damaged(reader, "only zeros follow, as in an unfinished download", failure);
    }
    return zeros > 0 ? STK_END : fail_truncated(reader, stki_input_offset(reader->input), failure);
}

/* Zeros before a header are the end of an archive that another was joined to, if they look as tar
 * tools write that. Otherwise they are a hole, in which members may have been lost. */
static stk_status cross_zeros(stki_tar_reader *reader, int64_t zeros, stki_failure *failure)
{
    int64_t start = reader->next_header - BLOCK_SIZE;
    bool is_padded = zeros >= END_MARKER_SIZE && zeros < END_MARKER_SIZE + USUAL_RECORD_SIZE &&
                     (start - reader->archive_start) % USUAL_RECORD_SIZE == 0;
    reader->member.archive++;
    if (zeros == END_MARKER_SIZE || is_padded) {
        reader->archive_start = start;
        return STK_OK;
    }
    reader->header_waits = true;
    return fail_damaged(reader, "there are zeros in place of a header", failure);
}

static void enter_inner(stki_tar_reader *reader)
{
    stki_tar_member *member = &reader->member;
    char *end = stpcpy(reader->inner_folder, member->name) - strlen(".tar");
    stpcpy(end, "/");
    reader->inner_end = member->offset + member->size;
    reader->outer_next_header = reader->next_header;
    reader->outer_start = reader->archive_start;
    reader->next_header = reader->archive_start = member->offset;
    member->archive++;
}

static stk_status leave_inner(stki_tar_reader *reader, bool is_whole, stki_failure *failure)
{
    reader->inner_end = 0;
    reader->next_header = reader->outer_next_header;
    reader->archive_start = reader->outer_start;
    reader->lost = false;
    reader->member.archive++;
    return is_whole ? STK_OK
                    : stki_fail(failure, STK_E_DATA, "the inner archive %.*s.tar is truncated",
                                (int)strlen(reader->inner_folder) - 1, reader->inner_folder);
}

/* False if the result would be too long. */
static bool put_in_inner_folder(const stki_tar_reader *reader, char *name)
{
    size_t length = strlen(reader->inner_folder);
    size_t size = strlen(name) + 1;
    if (length + size > STKI_TAR_NAME_SIZE) {
        return false;
    }
    memmove(name + length, name, size);
    memcpy(name, reader->inner_folder, length);
    return true;
}

static stk_status read_header(stki_tar_reader *reader, stki_failure *failure)
{
    if (reader->header_waits) {
        reader->header_waits = false;
        return STK_OK;
    }
    reader->member.offset = reader->next_header;
    for (int64_t zeros = 0;;) {
        if (reader->inner_end && reader->next_header + BLOCK_SIZE > reader->inner_end) {
            STKI_TRY(leave_inner(reader, zeros > 0 || reader->lost, failure));
            reader->member.offset = reader->next_header;
            zeros = 0;
        }
        stk_status status = read_block(reader, failure);
        if (status != STK_OK) {
            return status == STK_END ? finish(reader, zeros, failure) : status;
        }
        if (stki_tar_is_header(reader->header, BLOCK_SIZE)) {
            reader->lost = false;
            return zeros > 0 ? cross_zeros(reader, zeros, failure) : STK_OK;
        }
        if (reader->lost) {
            continue;
        }
        if (!is_zero(reader->header)) {
            reader->lost = true;
            return fail_damaged(reader, "there is no valid tar header", failure);
        }
        zeros += BLOCK_SIZE;
    }
}

/* Takes `size` bytes after the header as its content. */
static stk_status claim_content(stki_tar_reader *reader, int64_t size, stki_failure *failure)
{
    reader->member.offset = reader->next_header;
    reader->member.size = size;
    reader->next_header += (int64_t)stki_align_up((size_t)size, BLOCK_SIZE);
    if (reader->inner_end && reader->member.offset + size > reader->inner_end) {
        return leave_inner(reader, false, failure);
    }
    int64_t file_size = stki_input_size(reader->input);
    if (file_size >= 0 && reader->member.offset + size > file_size) {
        return fail_truncated(reader, file_size, failure);
    }
    return STK_OK;
}

stk_status stki_tar_read(stki_tar_reader *reader, uint8_t **buffer, size_t *capacity,
                         stki_failure *failure)
{
    size_t size = (size_t)reader->member.size;
    size_t got;
    STKI_TRY(from_input(
        reader, stki_input_read_growing(reader->input, buffer, capacity, size, &got, failure)));
    return got < size ? fail_truncated(reader, stki_input_offset(reader->input), failure) : STK_OK;
}

/* The text ends at a terminator or after `length` bytes. False if it is too long. */
static bool set_name(char *name, const uint8_t *text, size_t length)
{
    length = strnlen((const char *)text, length);
    while (length > 1 && (text[0] == '/' || (text[0] == '.' && text[1] == '/'))) {
        text++;
        length--;
    }
    size_t kept = length < STKI_TAR_NAME_SIZE ? length : 0;
    memcpy(name, text, kept);
    name[kept] = '\0';
    return kept == length;
}

static bool starts_with(const uint8_t *text, size_t length, const char *start)
{
    return length >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

/* Takes in one "keyword=value". */
static bool apply_pax(stki_tar_member *member, const uint8_t *text, size_t length, overrides *given)
{
    const uint8_t *value = memchr(text, '=', length);
    if (!value) {
        return false;
    }
    value++;
    size_t value_length = length - (size_t)(value - text);
    bool is_sparse_name = starts_with(text, length, "GNU.sparse.name=");
    given->is_sparse |= starts_with(text, length, "GNU.sparse.");
    if (value_length == 0) {
        return true;
    }
    if (is_sparse_name || (starts_with(text, length, "path=") && !given->has_sparse_name)) {
        given->has_name = true;
        given->has_sparse_name = is_sparse_name;
        given->name_too_long |= !set_name(member->name, value, value_length);
    } else if (starts_with(text, length, "linkpath=")) {
        given->has_link = true;
        given->name_too_long |= !set_name(member->link_target, value, value_length);
    } else if (starts_with(text, length, "size=")) {
        return parse_digits(value, value_length, 10, &given->size) == value_length &&
               given->size >= 0;
    }
    return true;
}

/* Each record is "LENGTH keyword=value\n", and its length counts all of that. */
static bool parse_pax(stki_tar_member *member, const uint8_t *text, size_t size, overrides *given)
{
    given->is_pax = true;
    while (size > 0 && *text != '\0') {
        int64_t length;
        size_t digits = parse_digits(text, size, 10, &length);
        if (length < (int64_t)digits + 2 || length > (int64_t)size || text[digits] != ' ' ||
            text[length - 1] != '\n' ||
            !apply_pax(member, text + digits + 1, (size_t)length - digits - 2, given)) {
            return false;
        }
        text += length;
        size -= (size_t)length;
    }
    return true;
}

static stk_status read_extension(stki_tar_reader *reader, overrides *given, stki_failure *failure)
{
    stki_tar_member *member = &reader->member;
    STKI_TRY(claim_content(reader, parse_number(reader->header + SIZE_AT, SIZE_LENGTH), failure));
    if (member->size > LARGEST_EXTENSION) {
        return fail_damaged(reader, "an extended header has over 16 MiB", failure);
    }
    STKI_TRY(stki_tar_read(reader, &reader->extension, &reader->extension_capacity, failure));
    size_t size = (size_t)member->size;
    if (reader->header[TYPE_AT] == 'L') {
        given->has_name = true;
        given->name_too_long |= !set_name(member->name, reader->extension, size);
    } else if (reader->header[TYPE_AT] == 'K') {
        given->has_link = true;
        given->name_too_long |= !set_name(member->link_target, reader->extension, size);
    } else if (!parse_pax(member, reader->extension, size, given)) {
        return fail_damaged(reader, "a pax header is malformed", failure);
    }
    return STK_OK;
}

static void take_names(stki_tar_reader *reader, const overrides *given)
{
    const uint8_t *header = reader->header;
    if (!given->has_name) {
        /* GNU's format, whose magic ends differently, keeps times where the prefix would be. */
        bool has_prefix = memcmp(header + MAGIC_AT, "ustar", sizeof "ustar") == 0;
        size_t length = has_prefix ? strnlen((const char *)header + PREFIX_AT, PREFIX_LENGTH) : 0;
        uint8_t path[PREFIX_LENGTH + 1 + NAME_LENGTH];
        memcpy(path, header + PREFIX_AT, length);
        if (length > 0) {
            path[length++] = '/';
        }
        memcpy(path + length, header, NAME_LENGTH);
        set_name(reader->member.name, path, length + NAME_LENGTH);
    }
    if (!given->has_link) {
        set_name(reader->member.link_target, header + LINK_AT, NAME_LENGTH);
    }
}

static stk_status skip_sparse_map(stki_tar_reader *reader, stki_failure *failure)
{
    for (bool more = reader->header[HEADER_CONTINUES_AT]; more;
         more = reader->header[MAP_CONTINUES_AT]) {
        if (reader->inner_end && reader->next_header + BLOCK_SIZE > reader->inner_end) {
            return leave_inner(reader, false, failure);
        }
        stk_status status = read_block(reader, failure);
        if (status != STK_OK) {
            return status == STK_END ? finish(reader, 0, failure) : status;
        }
    }
    return STK_OK;
}

static bool is_one_of(uint8_t type, const char *types)
{
    return type != '\0' && strchr(types, type);
}

/* Sets `*is_file` unless it is a folder, a device, a volume label or a global header. */
static stk_status take_member(stki_tar_reader *reader, const overrides *given, bool *is_file,
                              stki_failure *failure)
{
    stki_tar_member *member = &reader->member;
    uint8_t type = reader->header[TYPE_AT];
    int64_t size =
        given->size >= 0 ? given->size : parse_number(reader->header + SIZE_AT, SIZE_LENGTH);
    /* These have no content, whatever size they state; but pax lets a hard link bring its own. */
    if (is_one_of(type, "23456") || (type == '1' && !given->is_pax)) {
        size = 0;
    }
    take_names(reader, given);
    size_t length = strlen(member->name);
    *is_file = !is_one_of(type, "3456DVg") && length > 0 && member->name[length - 1] != '/';
    if (reader->lists_folders && type == '5' && length > 0 && length + 1 < STKI_TAR_NAME_SIZE) {
        stpcpy(member->name + length, stki_path_separator(member->name));
        *is_file = true;
    }
    bool names_fit = !reader->inner_end || (put_in_inner_folder(reader, member->name) &&
                                            put_in_inner_folder(reader, member->link_target));
    member->obstacle = STKI_TAR_READABLE;
    if (type == '1' && size == 0) {
        member->obstacle = STKI_TAR_HARD_LINK;
    } else if (type == '2') {
        member->obstacle = STKI_TAR_SYMBOLIC_LINK;
    } else if (type == 'S' || given->is_sparse) {
        member->obstacle = STKI_TAR_SPARSE;
    } else if (type == 'M') {
        member->obstacle = STKI_TAR_CONTINUED;
    }
    if (type == 'S') {
        STKI_TRY(skip_sparse_map(reader, failure));
    }
    STKI_TRY(claim_content(reader, size, failure));
    return given->name_too_long || !names_fit
               ? fail_damaged(reader, "a name has over 4,095 bytes", failure)
               : STK_OK;
}

bool stki_tar_is_inner(const stki_tar_member *member)
{
    return !member->obstacle && stki_has_extension(member->name, "tar") &&
           !stki_is_hidden(member->name);
}

stk_status stki_tar_next(stki_tar_reader *reader, stki_failure *failure)
{
    overrides given = {.size = -1};
    for (bool is_file = false; !is_file;) {
        if (reader->ended) {
            return STK_END;
        }
        STKI_TRY(read_header(reader, failure));
        if (!given.has_name) {
            reader->member.name[0] = '\0';
        }
        if (is_one_of(reader->header[TYPE_AT], "xXLK")) {
            STKI_TRY(read_extension(reader, &given, failure));
        } else {
            STKI_TRY(take_member(reader, &given, &is_file, failure));
            given = (overrides){.size = -1};
        }
        if (is_file && reader->descends && !reader->inner_end &&
            stki_tar_is_inner(&reader->member)) {
            enter_inner(reader);
            is_file = false;
        }
    }
    return STK_OK;
}

stk_status stki_tar_check_readable(stki_tar_obstacle obstacle, stki_failure *failure)
{
    const char *cause = "continued from another volume";
    if (obstacle == STKI_TAR_HARD_LINK) {
        cause = "a hard link whose target is out of reach; make the tar with --hard-dereference";
    } else if (obstacle == STKI_TAR_SYMBOLIC_LINK) {
        cause = "a symbolic link; make the tar with --dereference";
    } else if (obstacle == STKI_TAR_SPARSE) {
        cause = "stored as a sparse file, which is not supported";
    }
    return obstacle == STKI_TAR_READABLE
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "the member is %s", cause);
}
