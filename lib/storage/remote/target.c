#include "lib/storage/remote/target.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

void stki_line_clear(stki_line *line)
{
    line->length = 0;
    line->is_cut = false;
    line->text[0] = '\0';
}

void stki_line_add(stki_line *line, const char *format, ...)
{
    size_t room = sizeof line->text - line->length;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
    va_end(arguments);
    line->is_cut |= length >= room;
    line->length += length < room ? length : room - 1;
}

void stki_line_encode(stki_line *line, const char *text, size_t length, const char *kept)
{
    for (size_t index = 0; index < length; index++) {
        unsigned char byte = (unsigned char)text[index];
        bool is_plain = (byte >= '0' && byte <= '9') ||
                        ((byte | ' ') >= 'a' && (byte | ' ') <= 'z') ||
                        (byte && (strchr("-._~", byte) || strchr(kept, byte)));
        if (is_plain && line->length + 1 < sizeof line->text) {
            line->text[line->length++] = (char)byte;
            line->text[line->length] = '\0';
        } else {
            stki_line_add(line, "%%%02X", byte);
        }
    }
}

/* All that is link-local, and Alibaba's. */
static bool is_metadata_ipv4(const uint8_t *bytes)
{
    return (bytes[0] == 169 && bytes[1] == 254) ||
           memcmp(bytes, (const uint8_t[]){100, 100, 100, 200}, 4) == 0;
}

bool stki_is_metadata_address(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        return is_metadata_ipv4((const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
    }
    if (address->sa_family != AF_INET6) {
        return false;
    }
    const struct in6_addr *wide = &((const struct sockaddr_in6 *)address)->sin6_addr;
    /* Amazon's are in fd00:ec2::/32, and Google's in fd20:ce::/32. */
    return IN6_IS_ADDR_LINKLOCAL(wide) || memcmp(wide->s6_addr, "\xfd\x00\x0e\xc2", 4) == 0 ||
           memcmp(wide->s6_addr, "\xfd\x20\x00\xce", 4) == 0 ||
           (IN6_IS_ADDR_V4MAPPED(wide) && is_metadata_ipv4(wide->s6_addr + 12));
}
