/* How the library's threads come into Python, and how they are stopped. */
#include "lib/python/native/native.h"

#include <pthread.h>
#include <time.h>

enum {
    LONGEST_CLOSE_SECONDS = 2
};

static pthread_key_t state_key;
static pthread_once_t state_key_once = PTHREAD_ONCE_INIT;
static bool has_state_key;

/* Runs as a worker ends, by when Python may have lost track of whose state this is. */
static void delete_thread_state(void *thread_state)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        PyThreadState_Clear(thread_state);
        PyGILState_Release(state);
        PyThreadState_Delete(thread_state);
    }
}

static void create_state_key(void)
{
    has_state_key = pthread_key_create(&state_key, delete_thread_state) == 0;
}

/* Python would make a new state for each call, which is slow, and forgets threading.local(). */
static void keep_thread_state(void)
{
    pthread_once(&state_key_once, create_state_key);
    if (has_state_key && pthread_setspecific(state_key, PyThreadState_Get()) == 0) {
        (void)PyGILState_Ensure();
    }
}

bool native_enter(PyGILState_STATE *state)
{
    if (!Py_IsInitialized()) {
        return false;
    }
    bool is_new = !PyGILState_GetThisThreadState();
    *state = PyGILState_Ensure();
    if (is_new) {
        keep_thread_state();
    }
    return true;
}

void native_drop(void *object)
{
    PyGILState_STATE state;
    if (native_enter(&state)) {
        Py_DECREF((PyObject *)object);
        PyGILState_Release(state);
    }
}

static void *close_iterator(void *iter)
{
    stk_iter_close(iter);
    return NULL;
}

static bool is_worker(void)
{
    pthread_once(&state_key_once, create_state_key);
    return has_state_key && pthread_getspecific(state_key);
}

/* Closing waits for the workers, and one may be stuck in a user's function. So another thread
 * closes, and can be left to it. A worker gets here in the garbage collector, which no other thread
 * can run meanwhile, and it does not wait at all, since it might be waiting for itself. */
void native_close(stk_iter *iter)
{
    stk_iter_cancel(iter);
    pthread_t closer;
    if (!Py_IsInitialized() || pthread_create(&closer, NULL, close_iterator, iter) != 0) {
        return;
    }
    if (is_worker()) {
        pthread_detach(closer);
        return;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LONGEST_CLOSE_SECONDS;
    PyThreadState *released = PyEval_SaveThread();
    if (pthread_timedjoin_np(closer, NULL, &deadline) != 0) {
        pthread_detach(closer);
    }
    PyEval_RestoreThread(released);
}
