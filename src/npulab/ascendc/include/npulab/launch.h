// What `rewriting.py` puts in place of `kernel<<<...>>>(...)`, and after each kernel.
#pragma once

#include <utility>

#include "core.h"

namespace npulab {

template <class T> const void* pointer_in(const T& argument) {
    if constexpr (std::is_pointer_v<T>) return argument;
    else return nullptr;
}

template <class Kernel, class... Arguments>
void run_kernel(const char* name, Site at, int64_t blocks, Kernel kernel, Arguments... arguments) {
    auto body = [&] { kernel(arguments...); };
    const void* pointers[] = {pointer_in(arguments)..., nullptr};
    auto run = [](void* context) { (*static_cast<decltype(body)*>(context))(); };
    run_blocks(name, at, blocks, run, &body, pointers, sizeof...(arguments));
}

// The other launch options concern the stream and the L2 cache.
template <class Kernel, class... Options>
auto launcher(const char* name, Site at, Kernel kernel, int64_t blocks, Options...) {
    return [=](auto... arguments) { run_kernel(name, at, blocks, kernel, arguments...); };
}

// A kernel that Python can call, with its arguments as words of a command line.
struct Entry {
    template <class... Parameters>
    Entry(const char* name, void (*kernel)(Parameters...), NPULAB_AT)
        : name(name), at(at), kernel(reinterpret_cast<void (*)()>(kernel)) {
        describe = [] { (describe_one(std::is_pointer_v<Parameters>, dtype<Parameters>, sizeof(Parameters)), ...); };
        run = [](const Entry& entry, int64_t blocks, char** words) {
            entry.call<Parameters...>(blocks, words, std::index_sequence_for<Parameters...>());
        };
        enlist();
    }

    const char* name;
    Site at;
    void (*kernel)();
    void (*describe)();
    void (*run)(const Entry&, int64_t blocks, char** words);
    const Entry* next;

private:
    template <class... Parameters, size_t... I>
    void call(int64_t blocks, char** words, std::index_sequence<I...>) const {
        auto typed = reinterpret_cast<void (*)(Parameters...)>(kernel);
        run_kernel(name, at, blocks, typed, argument<std::decay_t<Parameters>>(words[I])...);
    }
    template <class T> static T argument(const char* word) {
        alignas(T) unsigned char bytes[sizeof(T)];
        read_argument(word, std::is_pointer_v<T>, bytes);
        return *reinterpret_cast<T*>(bytes);
    }
    static void describe_one(bool is_pointer, const char* type, size_t bytes);
    static void read_argument(const char* word, bool is_pointer, unsigned char* bytes);
    void enlist();
};

// The `main` of a file of kernels: `NAME BLOCKS ARGUMENTS...`, or nothing, to describe them all.
int serve(int argc, char** argv);

}  // namespace npulab

#define NPULAB_JOIN(a, b) a##b
#define NPULAB_NUMBERED(name, number) NPULAB_JOIN(name, number)
#define NPULAB_ENTRY(name, kernel) static ::npulab::Entry NPULAB_NUMBERED(npulab_entry_, __COUNTER__)(name, kernel);
