/* Small nets that between them use every layer, on sizes that leave remainders everywhere. They
 * use only the public builders, so any back end can be run through the same list. */
#ifndef STOKER_TESTS_TRAIN_CASES_H
#define STOKER_TESTS_TRAIN_CASES_H

#include <stdbool.h>

#include <stoker/net.h>

typedef struct net_case net_case;
struct net_case {
    const char *name;
    /* Adds the inputs and layers. A squared loss follows on the result, unless that is none. */
    stk_value (*build)(stk_net *net, const net_case *self);
    int64_t rows;
    /* An image's three axes; a sequence's greatest length and width; else a width. */
    int64_t shape[3];
    int64_t outputs;
    uint64_t flags;
    double setting;
    int32_t window, stride, padding, dilation, groups;
    bool relu;         /* follows the layer */
    bool fixed_length; /* sequences have no length field */
    bool packed;       /* sequences have segments */
    bool keeps_scores; /* of a token loss, which is then not fused */
    bool cpu_only;
};

/* The names of label fields say what is to be in them. */
#define CLASS_LABELS "class"
#define MIXED_LABELS "mixed"
#define SOFT_LABELS "soft"

extern const net_case net_cases[];
extern const size_t net_case_count;

const net_case *find_case(const char *name);

/* Not yet planned. Its dense and sequence inputs are kept. */
stk_net *build_case(const net_case *self);

/* A convolution or a pooling of a random shape. */
net_case random_conv_case(uint64_t seed);
net_case random_pool_case(uint64_t seed);

#endif
