/* An artifact with no code of its own. It takes the descriptor that ArtifactFuzzer.cpp has made. */
#include "smallnn/abi.h"

extern snn_artifact drawnArtifact;
snn_artifact smallnn_artifact;

__attribute__((constructor)) static void adopt(void) { smallnn_artifact = drawnArtifact; }
