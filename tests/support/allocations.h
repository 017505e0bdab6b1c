/* Counts the libraries' allocations, and fails one of them. Include it in one file of a test that
 * is linked with --wrap for malloc, calloc and realloc. */
#ifndef STOKER_TESTS_SUPPORT_ALLOCATIONS_H
#define STOKER_TESTS_SUPPORT_ALLOCATIONS_H

#include <stdatomic.h>
#include <stddef.h>

static atomic_llong allocations;
/* The allocation that finds this many before it fails. */
static atomic_llong failing_allocation = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(type, name, parameters, arguments, failure)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return allocations++ == failing_allocation ? (failure) : __real_##name arguments;          \
    }
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

#endif
