/* One try at a request: a transfer of libcurl's, and what its end means. */
#ifndef STOKER_LIB_STORAGE_REMOTE_ATTEMPT_H
#define STOKER_LIB_STORAGE_REMOTE_ATTEMPT_H

#include "lib/storage/remote/libraries.h"
#include "lib/storage/remote/request.h"

enum {
    STKI_ERROR_BODY_ROOM = 2048
};

typedef struct stki_attempt {
    stki_request *request;
    CURL *transfer;
    struct curl_slist *headers;
    stki_reply reply;
    int64_t started_ns;
    int64_t answered_ns; /* 0 until then */
    int64_t heard_ns;
    /* In the file, of the body's next byte; -1 until the body begins. */
    int64_t position;
    /* Why the attempt itself stopped the transfer, if that is an error. */
    stki_failure *refusal;
    bool lacks_memory;
    bool is_forbidden;
    /* An error's start, or all of a listing. */
    char *body;
    size_t body_size;
    size_t body_room;
} stki_attempt;

typedef enum stki_outcome {
    STKI_SUCCEEDED,
    /* All others come with a failure. */
    STKI_FAILED_FOR_GOOD,
    STKI_FAILED_FOR_NOW,
    STKI_UNREACHABLE,
    STKI_THROTTLED,
    /* It can be tried again at once, in another way. */
    STKI_REDIRECTED
} stki_outcome;

/* It asks for what the request still lacks. `ca_bundle` may be empty. */
stk_status stki_attempt_new(stki_request *request, const char *ca_bundle, stki_attempt **attempt,
                            stki_failure *failure);
void stki_attempt_free(stki_attempt *attempt);

/* Once the transfer has ended with `result`. */
stki_outcome stki_attempt_judge(stki_attempt *attempt, CURLcode result, stki_failure *failure);

#endif
