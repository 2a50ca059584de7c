#pragma once

#define UV_VERSION_MAJOR 1
#define UV_VERSION_MINOR 50
#define UV_VERSION_PATCH 0

extern "C" __declspec(dllimport) unsigned uv_version();
