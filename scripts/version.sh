#!/bin/sh
# Prints the packages' version for the checkout that it is run in.
#
# Numbers and dots are all that dpkg, rpm and apk accept and order alike. So the
# fifth commit after v1.2.0 is 1.2.0.5, and a pre-release tag counts for nothing.
set -eu

tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*.*.*' --exclude 'v*[!0-9.]*' 2>/dev/null) || tag=
commits=$(git rev-list --count "${tag:+$tag..}HEAD" 2>/dev/null) || commits=0
release=${tag:-v0.0.0}
if [ "$commits" = 0 ]; then echo "${release#v}"; else echo "${release#v}.$commits"; fi
