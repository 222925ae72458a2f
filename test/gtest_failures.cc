// For suites that include a checker's own header rather than "graft/testing.h".
#include "graft/test/gtest_failures.h"
