/* The output of another program. */
#ifndef STOKER_LIB_STORAGE_LOCAL_COMMAND_H
#define STOKER_LIB_STORAGE_LOCAL_COMMAND_H

#include "lib/storage/cancel.h"

/* Runs `command` in the shell, and puts what it prints into `output`, with a terminator. It fails
 * if that does not fit, or takes two minutes. Messages start with `name`, and quote nothing. */
stk_status stki_command_output(const char *command, const char *name, const stki_cancel *cancel,
                               char *output, size_t room, stki_failure *failure);

#endif
