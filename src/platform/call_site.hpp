#pragma once

// Which line of the user's program has called Weft. Finding the stack's addresses is cheap. Their names and lines are
// looked up only for an error.

#include <string>

namespace weft::detail {

class CallSite;

/// Calls with the same stack get the same one, which is never freed.
const CallSite* current_call_site();

/// A sentence for the end of an error, with a space before it. It is empty if no function of the user's is known.
std::string describe(const CallSite* site);

}  // namespace weft::detail
