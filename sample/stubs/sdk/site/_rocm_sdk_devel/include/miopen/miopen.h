#pragma once

extern "C" int miopenCreate();
