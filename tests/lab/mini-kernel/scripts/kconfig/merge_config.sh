#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: merge_config.sh -m CONFIG FRAGMENT
cat "$3" >>"$2"
