#ifndef SMALLNN_COMPILER_TARGET_ARTIFACT_HEADER_H
#define SMALLNN_COMPILER_TARGET_ARTIFACT_HEADER_H

#include "compiler/Target/Artifact/Descriptor.h"

namespace smallnn::artifact {

/// A C header that is all a program needs to call the artifact: the ABI, and the slots by name.
std::string writeHeader(const Descriptor &descriptor);

} // namespace smallnn::artifact

#endif
