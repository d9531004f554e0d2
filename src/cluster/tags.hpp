#pragma once

namespace shape::cluster {

// The two kinds of message between ranks.
inline constexpr int kWorkTag = 0;
inline constexpr int kHeartbeatTag = 1;

}  // namespace shape::cluster
