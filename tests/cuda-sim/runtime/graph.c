/* Graphs, as captured from one stream: a list of work with its arguments as they were. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct node {
    struct node *next;
    sim_work work;
    size_t size;
    alignas(max_align_t) char argument[];
} node;

/* An executable graph is the same object, with one more reference. */
struct CUgraph_st {
    node *first;
    node **end;
    int references;
    bool is_spoiled;
};

bool sim_capture_work(cudaStream_t stream, sim_work work, const void *argument, size_t size)
{
    cudaGraph_t graph = *sim_stream_capture(stream);
    if (graph) {
        node *added = *graph->end = sim_allocate(sizeof *added + size);
        added->work = work;
        added->size = size;
        memcpy(added->argument, argument, size);
        graph->end = &added->next;
    }
    return graph != NULL;
}

void sim_forbid_capture(cudaStream_t stream)
{
    cudaGraph_t graph = *sim_stream_capture(stream);
    if (graph) {
        graph->is_spoiled = true;
        sim_violation("a capturing stream was waited for, or given an event");
    }
}

static cudaError_t begin(cudaStream_t given)
{
    cudaStream_t stream = sim_find_stream(given);
    if (stream != given || !stream || *sim_stream_capture(stream)) {
        return sim_violation("a capture began on the default stream, or on one that is capturing");
    }
    cudaGraph_t graph = *sim_stream_capture(stream) = sim_allocate(sizeof *graph);
    *graph = (struct CUgraph_st){.end = &graph->first, .references = 1};
    sim.counts.live++;
    return cudaSuccess;
}

static cudaError_t release(cudaGraph_t graph)
{
    sim.counts.live--;
    if (--graph->references > 0) {
        return cudaSuccess;
    }
    while (graph->first) {
        node *first = graph->first;
        graph->first = first->next;
        free(first);
    }
    free(graph);
    return cudaSuccess;
}

static cudaError_t end(cudaStream_t given, cudaGraph_t *captured)
{
    cudaStream_t stream = sim_find_stream(given);
    cudaGraph_t graph = stream ? *sim_stream_capture(stream) : NULL;
    *captured = NULL;
    if (!graph) {
        return sim_violation("a capture ended that had not begun");
    }
    *sim_stream_capture(stream) = NULL;
    if (graph->is_spoiled) {
        release(graph);
        return cudaErrorStreamCaptureInvalidated;
    }
    *captured = graph;
    return cudaSuccess;
}

static cudaError_t instantiate(cudaGraphExec_t *executable, cudaGraph_t graph)
{
    graph->references++;
    sim.counts.live++;
    sim.counts.created++;
    *executable = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

static cudaError_t replay(cudaGraph_t graph, cudaStream_t given)
{
    cudaStream_t stream = sim_find_stream(given);
    for (const node *next = graph->first; stream && next; next = next->next) {
        sim_enqueue(stream, next->work, next->argument, next->size);
    }
    return stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    (void)mode;
    SIM_CALL(SIM_USES_CONTEXT, begin(stream));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    SIM_CALL(SIM_USES_CONTEXT | SIM_GIVES_BACK, end(stream, pGraph));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags)
{
    (void)flags;
    SIM_CALL(SIM_USES_CONTEXT | SIM_ALLOCATES, instantiate(pGraphExec, graph));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    SIM_CALL(SIM_USES_CONTEXT, replay((cudaGraph_t)graphExec, stream));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    SIM_CALL(SIM_GIVES_BACK, release(graph));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    SIM_CALL(SIM_GIVES_BACK, release((cudaGraph_t)graphExec));
}
