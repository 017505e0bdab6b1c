# cmake -B build -DCMAKE_PREFIX_PATH=WHERE_STOKER_IS_INSTALLED && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(count_labels CXX)

find_package(Stoker REQUIRED)

add_executable(count_labels count_labels.cpp)
target_compile_features(count_labels PRIVATE cxx_std_11)
target_link_libraries(count_labels PRIVATE Stoker::stoker)

# The same, with Stoker inside the program.
add_executable(count_labels_static count_labels.cpp)
target_compile_features(count_labels_static PRIVATE cxx_std_11)
target_link_libraries(count_labels_static PRIVATE Stoker::stoker_static)
