#pragma once

#include "uv/version.h"
