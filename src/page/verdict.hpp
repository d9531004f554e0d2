#pragma once

#include "page/document.hpp"
#include "page/study.hpp"
#include "report/verdict.hpp"

namespace shape::page {

/// The targets' scores decide where `best` and a baseline have one, and otherwise the proxies'.
Verdict verdict_on(const Study& study);

report::Lead lead_in(const Contest& contest, const Contest::Entrant& own,
                     const Contest::Entrant& rival);

/// The lead as a percentage of the rival's score; NaN unless both scores are positive.
double gain(const report::Lead& lead, double own, double rival);

}  // namespace shape::page
