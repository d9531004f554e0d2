#pragma once

#include "study/session.hpp"

namespace shape::study {

/// What each of this job's rows of costs.h5 says of it. All ranks make the call.
store::Cost describe_job(const Session& session, store::Software software);

}  // namespace shape::study
