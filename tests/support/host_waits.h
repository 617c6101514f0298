#pragma once

namespace ckpt::testing {

/// While they are forbidden, an op that makes the host wait for the GPU throws.
void forbid_host_waits(bool forbidden);

}  // namespace ckpt::testing
