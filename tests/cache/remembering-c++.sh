#!/bin/sh
# Stands in for c++, and compiles each kernel only once. It keeps the binaries beside itself.
set -eu
[ "$1" != --version ] || exec c++ "$@"

key=
previous=
for word in "$@"; do
  case $previous:$word in
    -o:*) binary=$word ;;
    *.cpp) source=$word ;;
    *) key="$key $word" ;;
  esac
  previous=$word
done
kept=$(dirname "$0")/$(echo "$key" | cat - "$source" | sha256sum | cut -c -64)

exec 9>"$kept.lock"
flock 9
if [ -e "$kept" ]; then cp "$kept" "$binary"; else c++ "$@" && cp "$binary" "$kept"; fi
