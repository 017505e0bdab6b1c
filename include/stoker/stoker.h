/* Stoker keeps trainers fed. This header includes the whole loader API; start with dataset.h. */
#ifndef STOKER_STOKER_H
#define STOKER_STOKER_H

#include <stoker/call.h>
#include <stoker/classes.h>
#include <stoker/core.h>
#include <stoker/dataset.h>
#include <stoker/device.h>
#include <stoker/files.h>
#include <stoker/fitted.h>
#include <stoker/image.h>
#include <stoker/iter.h>
#include <stoker/mixup.h>
#include <stoker/pad.h>
#include <stoker/pipeline.h>
#include <stoker/plugin.h>
#include <stoker/sampling.h>
#include <stoker/source.h>
#include <stoker/stats.h>
#include <stoker/text.h>
#include <stoker/tokenizer.h>
#include <stoker/tokens.h>
#include <stoker/trace.h>
#include <stoker/tune.h>

#endif
