// The one way from C++ to the virtual core: `record("Add", at, operands...)`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace npulab {

// The learner's line. As a default argument, `here()` is evaluated where the call stands.
struct Site {
    const char* file;
    int line;
    const char* function;
};
constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                    const char* function = __builtin_FUNCTION()) {
    return {file, line, function};
}
#define NPULAB_AT ::npulab::Site at = ::npulab::here()

// An operator cannot have a default argument, so its operand notes the line as it is converted.
template <class T> struct Located {
    template <class U, class = std::enable_if_t<std::is_convertible_v<U, T>>>
    Located(const U& value, NPULAB_AT) : value(value), at(at) {}
    T value;
    Site at;
};

// What follows in a record. `records.py` has the same list.
enum Tag { INTEGER, NUMBER, TEXT, FIELDS, LOCAL, GLOBAL, SITE };

// NumPy's name for an element type; null for a struct.
template <class T> constexpr const char* dtype = nullptr;
template <class T> constexpr const char* dtype<const T> = dtype<T>;
template <class T> constexpr const char* dtype<volatile T> = dtype<T>;
#define NPULAB_DTYPE(type, name) template <> inline constexpr const char* dtype<type> = name;
NPULAB_DTYPE(bool, "bool") NPULAB_DTYPE(char, "int8")
NPULAB_DTYPE(float, "float32") NPULAB_DTYPE(double, "float64")
NPULAB_DTYPE(int8_t, "int8") NPULAB_DTYPE(uint8_t, "uint8")
NPULAB_DTYPE(int16_t, "int16") NPULAB_DTYPE(uint16_t, "uint16")
NPULAB_DTYPE(int32_t, "int32") NPULAB_DTYPE(uint32_t, "uint32")
NPULAB_DTYPE(int64_t, "int64") NPULAB_DTYPE(uint64_t, "uint64")

void begin(const char* name, Site at);
// For what cannot know its own line.
Site last_call();
void word(int64_t value);
// The text must outlive the program, as a literal does.
void text(const char* literal);
void end();
// Waits until the virtual core has executed all that was recorded, and gives its answer.
uint64_t ask();
// Hands over what was recorded, the last of which is a mistake that nothing can run past.
[[noreturn]] void stop();

// A record's operands. A type of the API adds its own `put`, beside itself.
struct Record {};
template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
void put(Record, T value) {
    word(INTEGER);
    word(static_cast<int64_t>(value));
}
inline void put(Record, const char* literal) {
    word(TEXT);
    text(literal);
}

inline void put(Record, Site at) { word(SITE), text(at.file), word(at.line), text(at.function); }

// A scalar operand. It keeps its type and its exact bits.
struct Number {
    template <class T> explicit Number(const T& value) : type(dtype<T>) {
        static_assert(dtype<T> != nullptr, "a scalar operand must be a number");
        std::memcpy(&bits, &value, sizeof value);
    }
    const char* type;
    int64_t bits = 0;
};
inline void put(Record, Number number) {
    word(NUMBER);
    text(number.type);
    word(number.bits);
}

// A struct of parameters, which Python gets as a tuple.
template <class... Fields> void put_fields(const Fields&... fields) {
    word(FIELDS);
    word(sizeof...(fields));
    (put(Record{}, fields), ...);
}
#define NPULAB_FIELDS(type, ...) \
    friend void put(::npulab::Record, const type& it) { ::npulab::put_fields(__VA_ARGS__); }

template <class... Operands> void record(const char* name, Site at, const Operands&... operands) {
    begin(name, at);
    (put(Record{}, operands), ...);
    end();
}

template <class... Operands>
[[noreturn]] void refuse(const char* name, Site at, const Operands&... operands) {
    record(name, at, operands...);
    stop();
}

template <class T> T answer() {
    uint64_t bits = ask();
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
}

}  // namespace npulab
