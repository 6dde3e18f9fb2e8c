// What is checked of a compiled model. It is code, and trusted as such: these checks turn a wrong
// or damaged file into a message, and do not make a hostile one safe.
#ifndef SMALLNN_RUNTIME_ARTIFACTCHECKS_H
#define SMALLNN_RUNTIME_ARTIFACTCHECKS_H

#include "runtime/Support/File.h"

namespace smallnn::runtime {

/// Comes before dlopen, which dies of SIGBUS on a truncated file, and calls one for another
/// architecture missing.
snn_status checkElf(Bytes image, snn_error *error);

/// Checks that this runtime and this CPU can run the artifact, and that it follows abi.h.
snn_status checkDescriptor(const snn_artifact &artifact, snn_error *error);

} // namespace smallnn::runtime

#endif
