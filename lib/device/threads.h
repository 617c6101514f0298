#pragma once

namespace ckpt {

/// This process's part of the cores that it may run on, which `sharing_cores` ranks are bound to, and of a control
/// group's quota, which `local_ranks` share. At least 1.
int available_threads(int sharing_cores, int local_ranks);

}  // namespace ckpt
