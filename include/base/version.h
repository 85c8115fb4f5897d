#pragma once

#define WEFT_VERSION "0.2.0"
