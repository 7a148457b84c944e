#!/usr/bin/env bash
# Builds tarballs and packages, with their checksums. `make dist` runs it, and
# docs/reference/packages.md describes its variables.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

archs=${ARCHS:-amd64 arm64 armv7 armv6}
programs=${PROGRAMS:-outvane-agent outvane-bridge outvane}
dist=${DIST:-dist}
oldest_glibc=2.27 # a Jetson Nano's

say() { echo "dist: $*" >&2; }
die() { say "$@" && exit 1; }

# go_build PROGRAM [LINKER_FLAG] builds for $arch into $stage.
go_build() {
  local target=(GOARCH="$arch")
  [[ $arch != armv* ]] || target=(GOARCH=arm GOARM="${arch#armv}")
  env GOOS=linux "${target[@]}" go build -trimpath -o "$stage/$1" \
    -ldflags "-s -w -funcalign=16 -X github.com/outvane/outvane/internal/version.Version=$version ${2:-}" "./cmd/$1"
}

build_nvml() {
  local cpu=x86_64 elf needed
  [ "$arch" = amd64 ] || cpu=aarch64
  scripts/tools.sh compilers
  # conda's compiler would write its own folder into the program as a place to look for libraries.
  "$PWD/.tools/bin/$cpu-conda-linux-gnu-gcc" -dumpspecs | sed 's/-rpath [^ }]*//g' >"$work/specs"
  CGO_ENABLED=1 CC=$PWD/.tools/bin/$cpu-conda-linux-gnu-gcc CGO_CFLAGS="-O2 -Wno-deprecated-declarations" \
    go_build outvane-nvml "-extldflags '-specs=$work/specs -Wl,-z,lazy'"

  elf=$(LC_ALL=C readelf --wide --dynamic --version-info "$stage/outvane-nvml")
  needed=$(grep -o 'GLIBC_[A-Z0-9_.]*' <<<"$elf" | sort -V | tail -n 1)
  printf '%s\n' "$needed" "GLIBC_$oldest_glibc" | sort -CV || die "outvane-nvml for $arch needs $needed, but must start on glibc $oldest_glibc"
  # NVML's symbols exist only once the program has loaded it.
  ! grep -Eq 'FLAGS.*NOW|BIND_NOW' <<<"$elf" || die "outvane-nvml for $arch was linked with -z now, and would not start"
  ! grep -Eq 'R(UN)?PATH' <<<"$elf" || die "outvane-nvml for $arch would look for libraries in a folder of this machine"
}

# package_agent makes the three packages from $stage.
package_agent() {
  local format
  scripts/tools.sh nfpm
  for format in deb rpm apk; do
    STAGE=$stage VERSION=$version ARCH=${arch/v/} \
      .tools/bin/nfpm package --config configs/packaging/nfpm.yaml --packager $format --target "$work/out/$name.$format" >"$work/log" ||
      die "nfpm failed: $(cat "$work/log")"
  done
}

build() {
  local program=$1 arch=$2 name=${1}_${version}_linux_$2
  local stage=$work/$name
  say "building $name"
  mkdir "$stage"
  CGO_ENABLED=0 go_build "$program"
  cp LICENSE "$stage"
  if [ "$program" = outvane-agent ]; then
    [[ $arch == armv* || ${NVML:-yes} == no ]] || build_nvml
    package_agent
    cp configs/packaging/{agent.yaml,outvane-prepare} configs/systemd/outvane-* "$stage"
    cp configs/openrc/outvane-agent "$stage/outvane-agent.openrc"
  fi
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"$work/out/$name.tar.gz"
}

version=${VERSION:-$(scripts/version.sh)}
version=${version#v}
[[ $version =~ ^[0-9]+(\.[0-9]+)*$ ]] || die "VERSION: dpkg, rpm and apk agree only on numbers and dots, as in 1.2.0, not '$version'"
for arch in $archs; do
  [[ $arch =~ ^(amd64|arm64|armv7|armv6)$ ]] || die "ARCHS: use amd64, arm64, armv7 or armv6, not '$arch'"
done
for program in $programs; do
  [[ $program =~ ^outvane(-agent|-bridge)?$ ]] || die "PROGRAMS: use outvane-agent, outvane-bridge or outvane, not '$program'"
done
[[ $archs == *64* || $programs == *agent* ]] || die "ARCHS: only outvane-agent is built for 32-bit ARM"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/out"
for program in $programs; do
  for arch in $archs; do
    [[ $arch == armv* && $program != outvane-agent ]] || build "$program" "$arch"
  done
done
cp scripts/install.sh "$work/out"
(cd "$work/out" && sha256sum -- * >../SHA256SUMS)

# The folder holds one build, so that install.sh has one artifact to choose.
mkdir -p "$dist"
rm -f "$dist"/outvane*_linux_*.{deb,rpm,apk,tar.gz}
mv "$work"/out/* "$work/SHA256SUMS" "$dist"
say "version $version is in $dist"
