#ifndef SMALLNN_COMPILER_TARGET_CPU_HEADER_H
#define SMALLNN_COMPILER_TARGET_CPU_HEADER_H

#include "compiler/Target/CPU/Descriptor.h"

namespace smallnn::cpu {

/// A C header that is all a program needs to call the artifact: the ABI, and the slots by name.
std::string writeHeader(const Descriptor &descriptor);

} // namespace smallnn::cpu

#endif
