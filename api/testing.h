// The API, with the checkers for operators and kernels. They report to GoogleTest.
#pragma once

#include <gtest/gtest.h>

#include "graft/graft.h"
#include "graft/test/auto_opr_checker.h"
#include "graft/test/gtest_failures.h"
#include "graft/test/kernel_checker.h"
