/* A program that reads a URL, forks, reads it in both processes, and then unloads the library.
 *
 *     host LIBRARY URL
 *
 * It prints the source as a pipeline file, and then the names of the threads that are left. */
#include <dlfcn.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stoker/stoker.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

static bool describe(void *library, const char *url, bool prints)
{
    stk_dataset *source = CALL(stk_from_path, url, NULL);
    char *text = NULL;
    bool is_read = CALL(stk_ds_to_json, source, &text, NULL) == STK_OK;
    if (is_read && prints) {
        printf("%s\n%s\n", text, CALL(stk_ds_file, source, 0));
    }
    CALL(stk_json_free, text);
    CALL(stk_ds_release, source);
    return is_read;
}

static void print_threads(void)
{
    glob_t found;
    if (glob("/proc/self/task/*/comm", 0, NULL, &found) != 0) {
        return;
    }
    for (size_t index = 0; index < found.gl_pathc; index++) {
        char name[32];
        FILE *file = fopen(found.gl_pathv[index], "r");
        if (file) {
            printf("thread %s", fgets(name, sizeof name, file) ? name : "\n");
            fclose(file);
        }
    }
    globfree(&found);
}

int main(int argument_count, char **arguments)
{
    void *library = argument_count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library || dlopen("libcurl.so.4", RTLD_NOW | RTLD_NOLOAD) ||
        !describe(library, arguments[2], false)) {
        return 1;
    }
    /* ThreadSanitizer lets no child of a threaded process start a thread. */
#ifndef __SANITIZE_THREAD__
    pid_t child = fork();
    if (child == 0) {
        _exit(!describe(library, arguments[2], false));
    }
    int outcome;
    if (waitpid(child, &outcome, 0) != child || outcome != 0) {
        return 2;
    }
#endif
    if (!describe(library, arguments[2], true)) {
        return 3;
    }
    print_threads();
    dlclose(library);
    puts("unloaded");
    print_threads();
    /* nvcc's code calls atexit(), and ThreadSanitizer's own keeps the handler past an unloading. */
#ifdef __SANITIZE_THREAD__
    _exit(fflush(stdout) != 0);
#endif
    return 0;
}
