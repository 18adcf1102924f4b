// Lets Python call a file's kernels by name.
#include <cstdio>
#include <cstdlib>

#include "npulab/launch.h"

namespace npulab {

static const Entry* first_entry;

void Entry::enlist() {
    next = first_entry;
    first_entry = this;
}

void Entry::describe_one(bool is_pointer, const char* type, size_t bytes) {
    if (is_pointer) std::printf(" tensor");
    else if (type) std::printf(" %s", type);
    else std::printf(" V%zu", bytes);
}

// A tensor is "OFFSET BYTES", or empty for a null pointer. Anything else is its bytes, in hex.
void Entry::read_argument(const char* word, bool is_pointer, unsigned char* bytes) {
    if (is_pointer) {
        unsigned long long offset, size;
        void* pointer = std::sscanf(word, "%llu %llu", &offset, &size) == 2 ? adopt(offset, size) : nullptr;
        std::memcpy(bytes, &pointer, sizeof pointer);
        return;
    }
    for (; *word; word += 2) std::sscanf(word, "%2hhx", bytes++);
}

int serve(int argc, char** argv) {
    for (const Entry* entry = first_entry; entry; entry = entry->next) {
        if (argc == 1) {
            std::printf("kernel %s", entry->name);
            entry->describe();
            std::printf("\n");
        } else if (!std::strcmp(argv[1], entry->name)) {
            entry->run(*entry, std::atoll(argv[2]), argv + 3);
        }
    }
    return 0;
}

}  // namespace npulab
