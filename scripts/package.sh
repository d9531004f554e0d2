#!/usr/bin/env bash
# package.sh BUILD_DIR TOOLS WHEELS FLAVOUR: an installation as an archive, which runs wherever it is unpacked.
set -euo pipefail

build=$1 tools=$2 wheels=$3 flavour=$4
name=shape-$("$build/bin/shape" --version)-$flavour-$(uname -m)
stage=$(mktemp -d "$build/package-XXXXXX")
trap 'rm -rf "$stage"' EXIT
"$(dirname "$0")/install.sh" "$build" "$tools" "$wheels" "$flavour" "$stage/$name" >/dev/null
tar --create --use-compress-program "gzip --fast" --file "$build/$name.tar.gz" --directory "$stage" \
  --owner=0 --group=0 "$name"
du -h "$build/$name.tar.gz"
