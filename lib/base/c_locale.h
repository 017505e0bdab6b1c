/* Between these two calls the thread reads and writes numbers with a point, whatever the program's
 * locale. */
#ifndef STOKER_BASE_C_LOCALE_H
#define STOKER_BASE_C_LOCALE_H

#include <locale.h>

/* The "C" locale is built in, so this neither allocates nor fails. */
static inline locale_t stki_locale_enter(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void stki_locale_leave(locale_t callers)
{
    freelocale(uselocale(callers));
}

#endif
