#include "lib/storage/local/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    LONGEST_SECONDS = 120
};

typedef struct child {
    const char *name;
    const stki_cancel *cancel;
    int64_t deadline_ns;
    pid_t id;
} child;

/* Gives an error number. The library's threads block signals, which the program should not. */
static int spawn(const char *command, int output, pid_t *id)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int problem = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (problem == 0) {
        char *const arguments[] = {"sh", "-c", (char *)command, NULL};
        problem = posix_spawn(id, "/bin/sh", &actions, &attributes, arguments, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

static stk_status check_patience(const child *program, stki_failure *failure)
{
    return stki_now_ns() > program->deadline_ns
               ? stki_fail(failure, STK_E_IO, "%s did not end within %d seconds", program->name,
                           LONGEST_SECONDS)
               : stki_cancel_check(program->cancel, failure);
}

static stk_status collect(const child *program, int input, char *output, size_t room,
                          stki_failure *failure)
{
    for (size_t size = 0; size < room;) {
        STKI_TRY(check_patience(program, failure));
        if (poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, STKI_CANCEL_POLL_MS) <= 0) {
            continue;
        }
        ssize_t got = read(input, output + size, room - size);
        if (got == 0) {
            output[size] = '\0';
            return STK_OK;
        }
        size += got > 0 ? (size_t)got : 0;
    }
    return stki_fail(failure, STK_E_IO, "%s printed more than %zu bytes", program->name, room - 1);
}

stk_status stki_command_output(const char *command, const char *name, const stki_cancel *cancel,
                               char *output, size_t room, stki_failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return stki_fail_system(failure, errno, "%s cannot start", name);
    }
    child program = {name, cancel,
                     .deadline_ns = stki_now_ns() + LONGEST_SECONDS * STKI_NS_PER_SECOND};
    int problem = spawn(command, ends[1], &program.id);
    close(ends[1]);
    stk_status status = problem != 0 ? stki_fail_system(failure, problem, "%s cannot start", name)
                                     : collect(&program, ends[0], output, room, failure);
    close(ends[0]);
    /* A host that ignores SIGCHLD gets no status, and then the output alone counts. */
    int outcome = 0;
    while (problem == 0 && waitpid(program.id, &outcome, WNOHANG) == 0) {
        status = status == STK_OK ? check_patience(&program, failure) : status;
        if (status != STK_OK) {
            kill(program.id, SIGKILL);
        }
        poll(NULL, 0, 1);
    }
    return status == STK_OK && outcome != 0
               ? stki_fail(failure, STK_E_IO, "%s failed with status %d", name,
                           WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome))
               : status;
}
