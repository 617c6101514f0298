#pragma once

#include <ATen/ATen.h>

// LibTorch's logging defines a CHECK of its own.
#undef CHECK
#include "support/catch.h"
