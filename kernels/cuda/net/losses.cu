/* The losses. A warp scores a row and leaves its gradient; then one warp adds up the rows. */
#include "kernels/cuda/net/fields.cuh"

namespace
{

constexpr int top_classes = 5;

/* A row's probability for each class. */
class Label
{
  public:
    __device__ Label(const stki_gpu_field *fields, int row)
        : field(fields[0]), start(row * field.row_count)
    {
        if (field.row_count == 1) {
            own = number_at<int>(field, row);
        }
        if (field.row_count == 1 && fields[1].data) {
            other = number_at<int>(fields[1], row);
            share = number_at<float>(fields[2], row);
        }
    }

    __device__ float at(int index) const
    {
        if (own < 0) {
            return number_at<float>(field, start + index);
        }
        return (index == other ? 1 - share : 0) + (index == own ? share : 0);
    }

    /* The first of the most probable classes. All lanes call it. */
    __device__ int heaviest(int classes, int lane) const
    {
        float most = -INFINITY;
        int found = 0;
        for (int index = lane; index < classes; index += warp_lanes) {
            const float probability = at(index);
            found = probability > most ? index : found;
            most = probability > most ? probability : most;
        }
        return -warp_max(warp_max(most) == most ? -found : -classes);
    }

  private:
    stki_gpu_field field;
    int64_t start;
    int own = -1;
    int other = -1;
    float share = 1;
};

__device__ int64_t rank_of(const float *scores, int classes, int label, int lane)
{
    const float own = scores[label];
    int better = 0;
    for (int other = lane; other < classes; other += warp_lanes) {
        better += other < label ? scores[other] >= own : scores[other] > own;
    }
    better = warp_sum(better);
    return own != own ? INT64_MAX : better;
}

__device__ stki_gpu_score score_softmax(const stki_gpu_loss &loss, int row, int lane)
{
    const float *scores = loss.input + row * loss.width;
    const Label label(loss.fields, row);
    float highest = -INFINITY;
    for (int index = lane; index < loss.width; index += warp_lanes) {
        highest = fmaxf(highest, scores[index]);
    }
    highest = warp_max(highest);
    double total = 0;
    double mass = 0;
    double distance = 0;
    for (int index = lane; index < loss.width; index += warp_lanes) {
        const float target = label.at(index);
        total += expf(scores[index] - highest);
        mass += target;
        distance += target != 0 ? target * (double{highest} - scores[index]) : 0;
    }
    total = warp_sum(total);
    mass = warp_sum(mass);
    const double scale = mass / total;
    for (int index = lane; index < loss.width; index += warp_lanes) {
        loss.gradient[row * loss.width + index] = static_cast<float>(
            loss.weight * (expf(scores[index] - highest) * scale - label.at(index)));
    }
    return {warp_sum(distance) + mass * log(total),
            rank_of(scores, loss.width, label.heaviest(loss.width, lane), lane)};
}

} // namespace

static void add_up(stki_launcher *on, stki_gpu_loss loss, bool has_ranks)
{
    each_warp(on, 1, [=] __device__(int, int lane) {
        double sum = 0;
        int correct = 0;
        int correct_top5 = 0;
        for (int row = lane; row < loss.rows; row += warp_lanes) {
            sum += loss.scores[row].loss;
            correct += loss.scores[row].rank == 0;
            correct_top5 += loss.scores[row].rank < top_classes;
        }
        sum = warp_sum(sum);
        correct = warp_sum(correct);
        correct_top5 = warp_sum(correct_top5);
        if (lane == 0) {
            loss.totals->loss_sum += loss.weight * sum;
        }
        if (lane == 0 && has_ranks) {
            loss.totals->correct = correct;
            loss.totals->correct_top5 = correct_top5;
        }
    });
}

void stki_gpu_softmax_loss(stki_launcher *on, stki_gpu_loss loss)
{
    each_warp(on, loss.rows, [=] __device__(int row, int lane) {
        const stki_gpu_score score = score_softmax(loss, row, lane);
        if (lane == 0) {
            loss.scores[row] = score;
        }
    });
    add_up(on, loss, true);
}

void stki_gpu_sigmoid_loss(stki_launcher *on, stki_gpu_loss loss)
{
    each_warp(on, loss.rows, [=] __device__(int row, int lane) {
        double sum = 0;
        int wrong = 0;
        for (int column = lane; column < loss.width; column += warp_lanes) {
            const int index = row * loss.width + column;
            const float score = loss.input[index];
            const double target = number_at<float>(loss.fields[0], index);
            const float small = expf(-fabsf(score));
            sum += fmaxf(score, 0) - score * target + log1pf(small);
            wrong += !(target > 0.5 ? score > 0 : score <= 0);
            loss.gradient[index] =
                static_cast<float>(loss.weight * ((score > 0 ? 1 : small) / (1 + small) - target));
        }
        sum = warp_sum(sum);
        wrong = warp_sum(wrong);
        if (lane == 0) {
            loss.scores[row] = {sum, wrong == 0 ? 0 : INT64_MAX};
        }
    });
    add_up(on, loss, true);
}

void stki_gpu_squared_loss(stki_launcher *on, stki_gpu_loss loss)
{
    each_warp(on, loss.rows, [=] __device__(int row, int lane) {
        double squares = 0;
        for (int column = lane; column < loss.width; column += warp_lanes) {
            const int index = row * loss.width + column;
            const double difference =
                double{loss.input[index]} - number_at<float>(loss.fields[0], index);
            squares += difference * difference;
            loss.gradient[index] = static_cast<float>(loss.weight * difference);
        }
        squares = warp_sum(squares);
        if (lane == 0) {
            loss.scores[row] = {squares / 2, 0};
        }
    });
    add_up(on, loss, false);
}
