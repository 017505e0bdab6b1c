/* Every solver as one launch over all parameters, with the arithmetic of
 * kernels/solver/reference.c. A thread takes four numbers, so that each of its loads and stores
 * moves 16 bytes. */
#include <float.h>

#include "kernels/cuda/net/sums.cuh"

namespace
{

constexpr int quad_numbers = 4;

__device__ float flush(float value)
{
    return fabsf(value) < FLT_MIN ? 0 : value;
}

__device__ float find_change(const stki_update &update, float gradient, float weight, float &first,
                             float &second)
{
    const float square = gradient * gradient;
    switch (update.rule) {
    case STKI_RULE_SGD:
        first = flush(update.first_keep * first + update.rate * gradient);
        return first;
    case STKI_RULE_NESTEROV:
        first = flush(update.first_keep * first + update.rate * gradient);
        return update.first_keep * first + update.rate * gradient;
    case STKI_RULE_ADAGRAD:
        first = flush(first + square);
        return update.rate * gradient / (sqrtf(first) + update.epsilon);
    case STKI_RULE_RMSPROP:
        first = flush(update.first_keep * first + update.first_take * square);
        return update.rate * gradient / (sqrtf(first) + update.epsilon);
    case STKI_RULE_ADADELTA: {
        first = flush(update.first_keep * first + update.first_take * square);
        const float move = gradient * sqrtf((second + update.epsilon) / (first + update.epsilon));
        second = flush(update.second_keep * second + update.second_take * (move * move));
        return update.rate * move;
    }
    default:
        first = flush(update.first_keep * first + update.first_take * gradient);
        second = flush(update.second_keep * second + update.second_take * square);
        return update.rate * first / (sqrtf(second) + update.epsilon) + update.shrink * weight;
    }
}

__device__ void advance(const stki_update &update, float gradient, float &weight, float &first,
                        float &second)
{
    /* A NaN must pass, so that it is noticed. */
    gradient = gradient > update.limit ? update.limit : gradient;
    gradient = gradient < -update.limit ? -update.limit : gradient;
    const float pull = weight > 0 ? update.l1 : weight < 0 ? -update.l1 : 0;
    gradient = gradient + update.l2 * weight + pull;
    weight = flush(weight - find_change(update, gradient, weight, first, second));
}

__device__ float4 &quad_at(float *numbers, int index)
{
    return reinterpret_cast<float4 *>(numbers)[index];
}

} // namespace

void stki_gpu_judge_loss(stki_launcher *on, const stki_gpu_totals *totals,
                         stki_gpu_verdict *verdict)
{
    each(on, 1, [=] __device__(int) { verdict->halts = !(fabs(totals->loss_sum) <= DBL_MAX); });
}

static void limit_norm(stki_launcher *on, const float *gradients, int count, float scale,
                       double clip_norm, stki_gpu_verdict *verdict, void *scratch)
{
    sum_channels(
        on, {1, 1, count / quad_numbers}, scratch,
        [=] __device__(int index, int) {
            const float4 quad = reinterpret_cast<const float4 *>(gradients)[index];
            return Pair<double>{double{quad.x} * quad.x + double{quad.y} * quad.y,
                                double{quad.z} * quad.z + double{quad.w} * quad.w};
        },
        [=] __device__(int, Pair<double> sums) {
            const double norm = sqrt(sums.first + sums.second);
            verdict->scale =
                scale * norm > clip_norm ? static_cast<float>(clip_norm / norm) : scale;
        });
}

void stki_gpu_update(stki_launcher *on, stki_update update, stki_update_arrays arrays,
                     int32_t count, double clip_norm, stki_gpu_verdict *verdict, void *scratch)
{
    const bool clips = clip_norm > 0;
    if (clips) {
        limit_norm(on, arrays.gradients, count, update.scale, clip_norm, verdict, scratch);
    }
    each(on, count / quad_numbers, [=] __device__(int index) {
        const float4 gradient = reinterpret_cast<const float4 *>(arrays.gradients)[index];
        float4 weight = quad_at(arrays.weights, index);
        float4 first = quad_at(arrays.first, index);
        float4 second = arrays.second ? quad_at(arrays.second, index) : float4{};
        const float scale = clips ? verdict->scale : update.scale;
        if (verdict->halts) {
            return;
        }
        advance(update, scale * gradient.x, weight.x, first.x, second.x);
        advance(update, scale * gradient.y, weight.y, first.y, second.y);
        advance(update, scale * gradient.z, weight.z, first.z, second.z);
        advance(update, scale * gradient.w, weight.w, first.w, second.w);
        quad_at(arrays.weights, index) = weight;
        quad_at(arrays.first, index) = first;
        if (arrays.second) {
            quad_at(arrays.second, index) = second;
        }
    });
}
