#pragma once

#include "filters/stages.h"
