#!/bin/sh
# Installs Outvane from the output of `make dist`. It runs in any POSIX shell, BusyBox's too.
set -eu

usage() {
  cat <<EOF
Installs the artifact that suits this machine, after checking it against SHA256SUMS.

Usage: sh install.sh [flags] SOURCE

  SOURCE           the folder that 'make dist' wrote, or its http or https URL
  --bundle FILE    also install a join file or this device's bundle, as /etc/outvane/bundle.yaml
  --program NAME   outvane-agent (the default), outvane or outvane-bridge
  --format FORMAT  deb, rpm, apk or tar.gz; without it, this system's own
  --arch ARCH      amd64, arm64, armv7 or armv6; without it, this system's own
  --prefix DIR     unpack the tarball's programs into DIR/bin (default /usr/local)
  --dry-run        fetch and check, but install nothing
  --insecure-plaintext
                   let a login in SOURCE go over http:// to another host
EOF
}

say() { printf 'install.sh: %s\n' "$*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }

# uname names the kernel, and a Raspberry Pi often runs a 32-bit system on a 64-bit one.
this_arch() {
  case $(uname -m)/$(getconf LONG_BIT 2>/dev/null) in
    x86_64/32) return 1 ;;
    x86_64/*) echo amd64 ;;
    aarch64/32 | armv[78]*) echo armv7 ;;
    aarch64/*) echo arm64 ;;
    armv6*) echo armv6 ;;
    *) return 1 ;;
  esac
}

# A foreign package manager may be installed, but it does not list itself.
this_format() {
  if [ "$program" != outvane-agent ] || [ -n "$prefix" ]; then
    echo tar.gz
  elif have dpkg && dpkg -s dpkg >/dev/null 2>&1; then
    echo deb
  elif have rpm && rpm -q rpm >/dev/null 2>&1; then
    echo rpm
  elif [ -e /etc/alpine-release ]; then
    echo apk
  else
    echo tar.gz
  fi
}

fetch() {
  case $source in
    http://* | https://*)
      if have curl; then curl -fsSL -o "$work/$1" "$source/$1"; else wget -q -O "$work/$1" "$source/$1"; fi ;;
    *) cp -- "$source/$1" "$work/$1" ;;
  esac || die "cannot get $source/$1: SOURCE must be what 'make dist' wrote"
}

# choose sets file and sum from the one line of SHA256SUMS that suits.
choose() {
  lines=$(tr -d '\r\357\273\277' <"$work/SHA256SUMS" | tr '*' ' ' |
    grep -E "^[0-9a-f]{64} +${program}_[0-9.]+_linux_$arch\\.$format *\$") ||
    die "$source/SHA256SUMS lists no $format of $program for $arch: build one with 'make dist'"
  # shellcheck disable=SC2086 # split into words
  set -- $lines
  [ $# = 2 ] || die "$source/SHA256SUMS lists several versions of $program: keep one build to a folder"
  sum=$1 file=$2
}

unpack() {
  bin=${prefix:-/usr/local}/bin
  tar -C "$work" -xzf "$work/$file"
  { mkdir -p "$bin" && [ -w "$bin" ]; } || die "cannot write to $bin: run this as root, or give --prefix"
  for name in outvane outvane-bridge outvane-agent outvane-nvml; do
    [ -e "$work/${file%.tar.gz}/$name" ] || continue
    # A program that is running can be replaced, but not written to.
    cp "$work/${file%.tar.gz}/$name" "$bin/.$name.new"
    mv -f "$bin/.$name.new" "$bin/$name"
    say "installed $bin/$name"
  done
}

source='' bundle='' program=outvane-agent format='' arch='' prefix='' dry_run='' plaintext=''
while [ $# -gt 0 ]; do
  flag=$1
  shift
  case $flag in
    --*=*) set -- "${flag%%=*}" "${flag#*=}" "$@" && continue ;;
    --bundle | --program | --format | --arch | --prefix) [ -n "${1:-}" ] || die "$flag needs a value (see --help)" ;;
  esac
  case $flag in
    --bundle) bundle=$1 && shift ;;
    --program) program=$1 && shift ;;
    --format) format=$1 && shift ;;
    --arch) arch=$1 && shift ;;
    --prefix) prefix=$1 && shift ;;
    --dry-run) dry_run=yes ;;
    --insecure-plaintext) plaintext=yes ;;
    -h | --help) usage && exit ;;
    -*) die "unknown flag $flag (see --help)" ;;
    *)
      [ -z "$source" ] || die "give one SOURCE, not $source and $flag"
      source=${flag%/} ;;
  esac
done

[ -n "$source" ] || die "give the folder that 'make dist' wrote, or its URL (see --help)"
if [ -z "$plaintext" ] && printf '%s\n' "$source" | grep -E '^http://[^/]*@' |
  grep -Eqv '^http://[^/@]*@(localhost|127(\.[0-9]+){3}|\[::1])(:[0-9]+)?(/|$)'; then
  die "SOURCE: its login would go unencrypted to another host: use https://, or allow it with --insecure-plaintext"
fi
[ "$(uname -s)" = Linux ] || die "the artifacts are for Linux, not $(uname -s)"
[ -n "$arch" ] || arch=$(this_arch) || die "no artifact suits this $(uname -m) system: there are amd64, arm64, armv7 and armv6"
[ -n "$format" ] || format=$(this_format)
case $program in outvane-agent | outvane | outvane-bridge) ;; *) die "--program: use outvane-agent, outvane or outvane-bridge" ;; esac
case $arch in amd64 | arm64 | armv7 | armv6) ;; *) die "--arch: use amd64, arm64, armv7 or armv6" ;; esac
case $format in
  tar.gz) [ -z "$bundle" ] || die "--bundle: a tarball sets up no service, so give the bundle to outvane-agent --bundle" ;;
  deb | rpm | apk)
    [ -z "$prefix" ] || die "--prefix: only a tarball can be put elsewhere"
    [ -n "$dry_run" ] || [ "$(id -u)" = 0 ] || die "a package needs root: use sudo, or give --prefix to unpack the tarball" ;;
  *) die "--format: use deb, rpm, apk or tar.gz" ;;
esac
[ -z "$bundle" ] || { [ -f "$bundle" ] && [ -r "$bundle" ]; } || die "--bundle: cannot read $bundle"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
fetch SHA256SUMS
choose
fetch "$file"
[ "$(sha256sum <"$work/$file")" = "$sum  -" ] || die "$file does not match its checksum, so nothing was installed: copy it again"
say "checked $file"
[ -z "$dry_run" ] || exit 0

umask 022
if [ -n "$bundle" ]; then
  cp -- "$bundle" "$work/bundle" # it may be the installed bundle itself
  mkdir -p /etc/outvane
  (umask 077 && cat "$work/bundle" >/etc/outvane/bundle.yaml) # an existing one keeps its owner
fi

# Each of these also upgrades and rolls back.
case $format in
  deb) dpkg --force-confdef --force-confold --install "$work/$file" ;;
  rpm) rpm --upgrade --oldpackage --replacepkgs "$work/$file" ;;
  apk) apk add --allow-untrusted "$work/$file" ;;
  tar.gz) unpack ;;
esac
