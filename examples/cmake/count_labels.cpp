// Stoker from C++: handles that free themselves, and a lambda as a filter.
//
//     count_labels PHOTOS
//
// It counts the photos of each class that are wider than they are high.
#include <iostream>
#include <map>
#include <memory>

#include <stoker/stoker.h>

namespace
{

template <typename Object> using owner = std::unique_ptr<Object, void (*)(Object *)>;

// A callback runs on a worker's thread, so no exception may leave it.
const stk_filter_fn is_wide = [](stk_call *call, void *, int32_t *keep) noexcept -> stk_status {
    const stk_tensor *file = stk_call_input(call, 0);
    auto info = stk_opts<stk_image_info>();
    *keep = stk_image_probe(file->data, file->bytes, &info) == STK_OK && info.width > info.height;
    return STK_OK;
};

stk_dataset *labels_of_wide_photos(const char *photos)
{
    const char *const image[] = {"image", nullptr};
    const char *const label[] = {"label", nullptr};
    stk_dataset *data = stk_from_path(photos, nullptr);
    data = stk_ds_filter(data, image, is_wide, nullptr, nullptr);
    return stk_ds_batch(stk_ds_select(data, label), 64, STK_TAIL_KEEP, nullptr);
}

} // namespace

int main(int argument_count, char **arguments)
{
    if (argument_count != 2) {
        std::cerr << "usage: count_labels PHOTOS\n";
        return 2;
    }
    const owner<stk_dataset> data(labels_of_wide_photos(arguments[1]), stk_ds_release);
    auto opts = stk_opts<stk_iter_opts>();
    opts.threads = 2;
    const owner<stk_iter> iter(stk_iter_open(data.get(), &opts), stk_iter_close);

    std::map<int64_t, int64_t> counts;
    stk_batch *next = nullptr;
    stk_status status;
    while ((status = stk_iter_next(iter.get(), &next)) == STK_OK) {
        const owner<stk_batch> batch(next, stk_batch_release);
        const auto *labels = static_cast<const int64_t *>(stk_batch_field(next, "label")->data);
        for (int64_t row = 0; row < stk_batch_valid_rows(next); row++) {
            counts[labels[row]]++;
        }
    }
    if (status != STK_END) {
        std::cerr << stk_iter_error(iter.get())->message << '\n';
        return 1;
    }
    for (const auto &count : counts) {
        std::cout << "class " << count.first << ": " << count.second << '\n';
    }
    return 0;
}
