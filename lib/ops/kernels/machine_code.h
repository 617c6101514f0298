#pragma once

namespace ckpt::kernels {

/// Whether the driver runs the kernels' machine code for sm_90a, which alone has `wgmma`. A Hopper card runs other
/// code if the build left that out. Call it once the process has taken its card.
bool runs_sm90a_code();

}  // namespace ckpt::kernels
