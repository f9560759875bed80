// The whole public API in one include.
#pragma once

#include "nearmost/array.hpp"
#include "nearmost/call.hpp"
#include "nearmost/cluster.hpp"
#include "nearmost/device.hpp"
#include "nearmost/error.hpp"
#include "nearmost/files.hpp"
#include "nearmost/graph.hpp"
#include "nearmost/index.hpp"
#include "nearmost/kernel.hpp"
#include "nearmost/memory.hpp"
#include "nearmost/metric.hpp"
#include "nearmost/ops.hpp"
#include "nearmost/search.hpp"
#include "nearmost/shards.hpp"
#include "nearmost/stream.hpp"
