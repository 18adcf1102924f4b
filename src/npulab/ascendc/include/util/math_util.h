#pragma once

namespace Ops::Base {

template <class T> T CeilDiv(T a, T b) { return b ? (a + b - 1) / b : a; }
template <class T> T FloorDiv(T a, T b) { return b ? a / b : a; }
template <class T> T CeilAlign(T a, T b) { return CeilDiv(a, b) * b; }
template <class T> T FloorAlign(T a, T b) { return FloorDiv(a, b) * b; }

}  // namespace Ops::Base
