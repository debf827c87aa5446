#pragma once

#include "gate/attributes.h"
