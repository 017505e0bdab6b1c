/* Watches mapped files for shrinking, after which touching their pages would raise SIGBUS.
 *
 * Readers look at the file's size first. That leaves a moment between looking and reading, which
 * only a signal handler can close. The library installs none, but a program's own may call
 * stk_recover_from_fault(). */
#ifndef STOKER_LIB_STORAGE_WATCH_H
#define STOKER_LIB_STORAGE_WATCH_H

#include "lib/storage/file.h"

typedef struct stki_watch stki_watch;

/* `size` bytes of the file are mapped at `start`. NULL with no memory. */
stki_watch *stki_watch_new(const stki_file *file, void *start, size_t size);
void stki_watch_free(stki_watch *watch);

/* Fails if the file has shrunk. It looks again unless it has since `since_ns`. NULL is fine. */
stk_status stki_watch_check(stki_watch *watch, int64_t since_ns, stki_failure *failure);

/* Whether any watched file is known to have shrunk. It costs one load. */
bool stki_watch_has_alarm(void);

#endif
