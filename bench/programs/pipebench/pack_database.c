/* The database is written in a hidden folder beside its destination, which is renamed at the end.
 * That folder's name is fixed, so a later run clears up after one that was killed, and a lock on it
 * keeps two runs apart. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <lmdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"
#include "bench/programs/pipebench/pack.h"

/* Until it is whole, the data has a name under which no reader looks for it. */
#define UNFINISHED_FILE "unfinished"
#define DATA_FILE "data.mdb"
#define CLASS_FILE "stoker-classes.txt"

enum {
    KEY_ROOM = 32,
    SHORT_KEYS = 100 * 1000 * 1000,
    SPARE_MAP_BYTES = 16 << 20
};

static const char *const own_files[] = {DATA_FILE, CLASS_FILE, UNFINISHED_FILE, "lock.mdb", NULL};

struct pack_database {
    const char *name; /* as it was given */
    char *parent;
    char *destination;
    char *draft;
    int draft_folder; /* locked; or -1 */
    bool overwrites;
    MDB_env *environment;
    int64_t count;
};

static char *joined(const char *first, const char *second, const char *third)
{
    char *text;
    return cli_need(asprintf(&text, "%s%s%s", first, second, third) < 0 ? NULL : text);
}

/* For errno's codes and LMDB's. */
static int fail_to_write(const pack_database *database, int code)
{
    return cli_fail("cannot write %s: %s", database->name, mdb_strerror(code));
}

static bool is_own_file(const char *name)
{
    const char *const *own = own_files;
    while (*own && strcmp(*own, name) != 0) {
        own++;
    }
    return *own != NULL;
}

static void remove_own_files(const char *folder)
{
    for (const char *const *own = own_files; *own; own++) {
        char *path = joined(folder, "/", *own);
        unlink(path);
        free(path);
    }
}

/* Its magic number follows a page header, whose size depends on LMDB's version. */
static bool is_database(const output_head *head)
{
    const uint32_t magic = 0xBEEFC0DE;
    const size_t within = 32;
    return head->size >= within && memmem(head->bytes, within, &magic, sizeof magic);
}

int pack_claim_output(const bench_job *job)
{
    static const output_kind database = {"an LMDB database", .is_own = is_database};
    int status = outputs_claim_in("-o", job->output, DATA_FILE, &database);
    status = status ? status : outputs_claim_in("-o", job->output, UNFINISHED_FILE, &database);
    return status ? status : outputs_claim_in("-o", job->output, CLASS_FILE, &output_classes);
}

/* It may be missing or empty; or, if that was asked for, a database and nothing else. */
static int check_destination(const pack_database *database)
{
    DIR *folder = opendir(database->destination);
    if (!folder) {
        return errno == ENOENT    ? 0
               : errno == ENOTDIR ? cli_fail("%s exists, and is not a folder", database->name)
                                  : fail_to_write(database, errno);
    }
    int status = 0;
    bool has_database = false;
    for (const struct dirent *entry; status == 0 && (entry = readdir(folder));) {
        if (is_own_file(entry->d_name)) {
            has_database = true;
        } else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            status = cli_fail("%s holds %s, which is no part of a database; choose another place",
                              database->name, entry->d_name);
        }
    }
    closedir(folder);
    if (status == 0 && has_database && !database->overwrites) {
        return cli_fail("%s holds a database already; --overwrite replaces it", database->name);
    }
    return status;
}

static void choose_paths(pack_database *database)
{
    /* A link is followed, so that the draft is on the right file system. */
    char *real = realpath(database->name, NULL);
    char *for_parent = cli_need(strdup(real ? real : database->name));
    char *for_name = cli_need(strdup(for_parent));
    const char *name = basename(for_name);
    database->parent = joined(dirname(for_parent), "/", "");
    database->destination = joined(database->parent, name, "");
    char *hidden = joined(".", name, ".packing");
    database->draft = joined(database->parent, hidden, "");
    free(hidden);
    free(for_name);
    free(for_parent);
    free(real);
}

static int lock_draft(pack_database *database)
{
    if (mkdir(database->draft, ACCESSPERMS) != 0 && errno != EEXIST) {
        return fail_to_write(database, errno);
    }
    int folder = open(database->draft, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        return fail_to_write(database, errno);
    }
    /* Some file systems have no locks. And by the time of the lock, its last holder may have moved
     * the folder into place. */
    struct stat locked;
    struct stat named;
    if ((flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        fstat(folder, &locked) != 0 || lstat(database->draft, &named) != 0 ||
        locked.st_ino != named.st_ino) {
        close(folder);
        return cli_fail("another pack is writing %s", database->name);
    }
    database->draft_folder = folder;
    remove_own_files(database->draft);
    return 0;
}

int pack_database_open(const char *path, bool overwrites, pack_database **opened)
{
    pack_database *database = *opened = cli_need(calloc(1, sizeof *database));
    *database = (pack_database){.name = path, .draft_folder = -1, .overwrites = overwrites};
    /* So that a limit on the size of files gives an error, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    choose_paths(database);
    int status = check_destination(database);
    status = status ? status : cli_make_folders(database->parent);
    status = status ? status : lock_draft(database);
    if (status != 0) {
        return status;
    }
    char *file = joined(database->draft, "/", UNFINISHED_FILE);
    int code = mdb_env_create(&database->environment);
    code = code ? code
                : mdb_env_open(database->environment, file, MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC,
                               DEFFILEMODE);
    free(file);
    return code ? fail_to_write(database, code) : 0;
}

static size_t page_size(MDB_env *environment)
{
    MDB_stat tree;
    mdb_env_stat(environment, &tree);
    return tree.ms_psize;
}

static size_t used_bytes(MDB_env *environment)
{
    MDB_envinfo info;
    mdb_env_info(environment, &info);
    return (info.me_last_pgno + 1) * page_size(environment);
}

/* The map grows as it is needed, since readers inherit its size. */
static int make_room(MDB_env *environment, size_t bytes, size_t count)
{
    size_t page = page_size(environment);
    size_t pages = (used_bytes(environment) + bytes + SPARE_MAP_BYTES) / page + 3 * count;
    return mdb_env_set_mapsize(environment, pages * page);
}

static int append(pack_database *database, MDB_txn *transaction, MDB_dbi table, MDB_val value)
{
    /* Keys sort as text, so longer numbers need a mark that follows the digits. */
    char key[KEY_ROOM];
    int64_t number = database->count++;
    int length = number < SHORT_KEYS ? snprintf(key, sizeof key, "%08" PRId64, number)
                                     : snprintf(key, sizeof key, "n%019" PRId64, number);
    return mdb_put(transaction, table, &(MDB_val){(size_t)length, key}, &value, MDB_APPEND);
}

int pack_database_add(pack_database *database, const uint8_t *values, const int64_t *offsets,
                      int64_t count)
{
    MDB_txn *transaction = NULL;
    int code = make_room(database->environment, (size_t)offsets[count], (size_t)count);
    code = code ? code : mdb_txn_begin(database->environment, NULL, 0, &transaction);
    if (code) {
        return fail_to_write(database, code);
    }
    MDB_dbi table;
    code = mdb_dbi_open(transaction, NULL, 0, &table);
    for (int64_t row = 0; code == 0 && row < count; row++) {
        code = append(
            database, transaction, table,
            (MDB_val){(size_t)(offsets[row + 1] - offsets[row]), (void *)(values + offsets[row])});
    }
    if (code) {
        mdb_txn_abort(transaction);
    } else {
        code = mdb_txn_commit(transaction);
    }
    /* LMDB reports a write that was cut short in this way. */
    return code == EIO ? cli_fail("cannot write %s: the disk is full or has failed", database->name)
           : code      ? fail_to_write(database, code)
                       : 0;
}

/* Afterwards any old database has the draft's name. */
static bool move_into_place(const pack_database *database)
{
    if (rename(database->draft, database->destination) == 0) {
        return true;
    }
    if (!database->overwrites || (errno != ENOTEMPTY && errno != EEXIST)) {
        return false;
    }
    if (renameat2(AT_FDCWD, database->draft, AT_FDCWD, database->destination, RENAME_EXCHANGE) ==
        0) {
        return true;
    }
    /* This file system cannot swap. The old one goes aside, and comes back after a failure. */
    char *aside = joined(database->destination, ".replaced", "");
    bool has_moved = rename(database->destination, aside) == 0;
    bool is_done = has_moved && rename(database->draft, database->destination) == 0;
    int code = errno;
    if (has_moved) {
        rename(aside, is_done ? database->draft : database->destination);
    }
    free(aside);
    errno = code;
    return is_done;
}

static int save_classes(const pack_database *database, const stk_classes *classes)
{
    char *path = joined(database->draft, "/", CLASS_FILE);
    stk_error *error;
    int status = stk_classes_save(classes, path, &error) == STK_OK ? 0 : recipe_fail(error);
    free(path);
    return status;
}

int pack_database_finish(pack_database *database, const stk_classes *classes, int64_t *bytes)
{
    int status = classes ? save_classes(database, classes) : 0;
    status = status ? status : check_destination(database);
    if (status != 0) {
        return status;
    }
    int file = -1;
    int folder = database->draft_folder;
    mdb_env_get_fd(database->environment, &file);
    /* Free pages at the end may never have been written, and the file would look cut short. */
    *bytes = (int64_t)used_bytes(database->environment);
    if (ftruncate(file, *bytes) != 0 || fsync(file) != 0 ||
        renameat(folder, UNFINISHED_FILE, folder, DATA_FILE) != 0 || fsync(folder) != 0 ||
        !move_into_place(database)) {
        return fail_to_write(database, errno);
    }
    return 0;
}

void pack_database_close(pack_database *database)
{
    if (!database) {
        return;
    }
    if (database->environment) {
        mdb_env_close(database->environment);
    }
    if (database->draft_folder >= 0) {
        remove_own_files(database->draft);
        rmdir(database->draft);
        close(database->draft_folder);
    }
    free(database->parent);
    free(database->destination);
    free(database->draft);
    free(database);
}
