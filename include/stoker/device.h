/* Batches on CUDA devices, and handing batches to other libraries. docs/cuda.md is the guide.
 *
 * To get batches on a device, set `device` in stk_iter_opts; iter.h says what a `stream` is. No
 * call changes the calling thread's current device. Where a function takes an `stk_error **`, that
 * may be NULL; otherwise a failure sets it, and the caller frees it with stk_error_free().
 */
#ifndef STOKER_DEVICE_H
#define STOKER_DEVICE_H

#include <stoker/iter.h>

STK_BEGIN_DECLS

/** Sets `*count` to the number of CUDA devices. If there is none, it sets 0 and fails, saying why:
 *  with STK_E_UNSUPPORTED if this build has no CUDA, and with STK_E_DEVICE if the driver is
 *  missing or too old, or finds no device. */
STK_API stk_status stk_cuda_device_count(int32_t *count, stk_error **error);

/** Makes the batch's data ready for work queued on `stream` from now on, and orders its release on
 *  that stream too. For a pinned batch it does only the latter, so that an upload may still be
 *  queued at the release. For a host batch it does nothing. Any thread may call it, also after the
 *  iterator was closed. */
STK_API STK_USE stk_status stk_batch_use_on(stk_batch *batch, void *stream, stk_error **error);

/** The field as it is in host memory: of a CUDA batch, what was uploaded. Reading it waits for
 *  nothing. NULL if there is no such field, or if it is an image that the device finishes. */
STK_API const stk_tensor *stk_batch_host_field(const stk_batch *batch, const char *name);

/** From DLPack 1.0; include its dlpack.h to look inside. */
struct DLManagedTensorVersioned;
struct DLManagedTensor;

/** Exports the field `name` without copying it. Pinned memory is exported as CPU memory.
 *
 *  The batch counts as held until it was released and the deleter of every export has run. A
 *  deleter may run on any thread, also after the iterator was closed. DLPack carries no stream, so
 *  give the importer's to stk_batch_use_on(). */
STK_API STK_USE stk_status stk_batch_to_dlpack(stk_batch *batch, const char *name,
                                               struct DLManagedTensorVersioned **tensor,
                                               stk_error **error);

/** The same in the form from before DLPack 1.0, which many importers still need. */
STK_API STK_USE stk_status stk_batch_to_dlpack_unversioned(stk_batch *batch, const char *name,
                                                           struct DLManagedTensor **tensor,
                                                           stk_error **error);

STK_END_DECLS
#endif
