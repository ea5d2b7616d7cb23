#pragma once

#include "compiler/images/images.hpp"

namespace weft::detail::images {

/// The convolution of an image with a filter [outputs, inputs, 3, 3], at stride and dilation 1. `direct` is the `conv`
/// instruction that it stands for. If the height and the width are even, each is split in the result: [batch,
/// height / 2, 2, width / 2, 2, outputs].
ValueId add_winograd(Program& program, ValueId image, ValueId filter, const Window2d& window,
                     const Instruction& direct);

}  // namespace weft::detail::images
