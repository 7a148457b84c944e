#!/usr/bin/env bash
# Gets servers and tools into .tools/ and links them from .tools/bin. It needs no
# root and installs nothing elsewhere. A tool comes from PATH if it is there.
#
# usage: scripts/tools.sh [servers] [prometheus] [victoria] [alertmanager] [peers] [nats] [lint] [generate] [browser] [helm] [nfpm] [compilers] [debian]
set -euo pipefail

kubernetes_version=1.34
controller_gen=sigs.k8s.io/controller-tools/cmd/controller-gen@v0.22.0
templ=github.com/a-h/templ/cmd/templ@v0.3.1020 # as in go.mod
setup_envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
golangci_lint=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@latest
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.3
telegraf=github.com/influxdata/telegraf/cmd/telegraf@v1.37.2

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
bin=$tools/bin
mkdir -p "$bin"
PATH=$PATH:/usr/sbin:/usr/local/sbin # where packages put mosquitto

say() { echo "tools: $*" >&2; }
die() { say "$@" && exit 1; }
on_path() { command -v "$1" >/dev/null; }

linked() {
  local name
  for name; do [ -x "$bin/$name" ] || return 1; done
}

# link DIRS NAME...: links all of the names, found in colon-separated DIRS, or none.
link() {
  local dirs=$1 name found=()
  shift
  for name; do found+=("$(PATH=$dirs type -P "$name")") || return 1; done
  for name in "${found[@]}"; do [ "$name" -ef "$bin/${name##*/}" ] || ln -sf "$name" "$bin/"; done
}

# get ENV PACKAGES NAME...: links the names from PATH, or else from conda-forge.
# They come as a set, so that a client always matches its server.
get() {
  local env=$tools/conda/$1 packages
  read -ra packages <<<"$2"
  shift 2
  if linked "$@" || link "$PATH" "$@"; then return; fi
  on_path micromamba || return 1
  say "installing ${packages[*]} from conda-forge"
  rm -rf "$env" # an interrupted install
  MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$tools/mamba} \
    micromamba create -q -y -p "$env" --override-channels -c conda-forge "${packages[@]}" >&2 &&
    link "$env/bin:$env/sbin" "$@"
}

# go_install PACKAGE [BUILD FLAG]...
go_install() {
  say "building $1"
  GOBIN=$bin go install "${@:2}" "$1"
}

# unpack DIR PACKAGE...: unpacks those of the system's packages that exist, without their dependencies.
unpack() {
  local dir=$1 name
  shift
  say "unpacking the packages $*"
  rm -rf "$dir"
  mkdir -p "$dir/apt/lists/partial"
  # Package lists of our own need no root, and need none on the system.
  local apt=(apt-get -qq -o "Dir::State::Lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt" -o "APT::Sandbox::User=$(id -un)")
  (
    cd "$dir/apt"
    "${apt[@]}" update || say "some package lists could not be fetched"
    for name; do "${apt[@]}" download "$name" || say "going on without the package $name"; done
    for deb in *.deb; do dpkg-deb -x "$deb" "$dir"; done
  ) >&2
  rm -rf "$dir/apt"
}

get_servers() {
  get mosquitto mosquitto mosquitto mosquitto_pub mosquitto_sub mosquitto_passwd ||
    die "mosquitto is missing: install micromamba, or your system's mosquitto and mosquitto-clients"
  get jq jq jq || say "jq is missing: the demo runs without it, but the test of the manual's recipes fails"

  get kubernetes "kubernetes-server=$kubernetes_version kubernetes-client=$kubernetes_version etcd" \
    etcd kube-apiserver kube-controller-manager kube-scheduler kubectl && return
  linked etcd kube-apiserver kubectl || link "$PATH" etcd kube-apiserver kubectl ||
    link "$(go run "$setup_envtest" use "$kubernetes_version" --bin-dir "$tools/envtest" -p path)" etcd kube-apiserver kubectl ||
    die "etcd, kube-apiserver and kubectl are missing: install micromamba, or put them on PATH"
  link "$PATH" kube-controller-manager kube-scheduler ||
    say "kube-controller-manager and kube-scheduler are missing: the demo runs without them, but some tests fail"
}

# Older versions cannot take a backlog: they refuse samples that come out of order.
recent_prometheus() {
  local version
  version=$("$1" --version 2>&1 | sed -n 's/^prometheus, version \([0-9.]*\).*/\1/p') &&
    printf '2.42\n%s\n' "$version" | sort -CV
}

get_prometheus() {
  linked prometheus promtool && return
  on_path prometheus && recent_prometheus prometheus && link "$PATH" prometheus promtool && return
  local cure="put prometheus and promtool 2.42 or later on PATH" dir=$tools/prometheus
  on_path apt-get || die "Prometheus is missing: $cure"

  unpack "$dir" prometheus
  [ -x "$dir/usr/bin/promtool" ] || unpack "$dir" prometheus promtool # some releases make it a package of its own
  recent_prometheus "$dir/usr/bin/prometheus" || die "this system's prometheus package is too old: $cure"
  link "$dir/usr/bin" prometheus promtool || die "this system's packages lack promtool: $cure"
}

get_victoria() {
  linked victoria-metrics || link "$PATH" victoria-metrics && return
  on_path apt-get || die "VictoriaMetrics is missing: put victoria-metrics on PATH"
  unpack "$tools/victoria" victoria-metrics
  link "$tools/victoria/usr/bin" victoria-metrics || die "this system's packages lack victoria-metrics: put it on PATH"
}

get_alertmanager() {
  linked prometheus-alertmanager || link "$PATH" prometheus-alertmanager && return
  if on_path alertmanager; then
    ln -sf "$(type -P alertmanager)" "$bin/prometheus-alertmanager"
    return
  fi
  on_path apt-get || die "Alertmanager is missing: put alertmanager on PATH"
  unpack "$tools/alertmanager" prometheus-alertmanager
  local program=$tools/alertmanager/usr/bin/prometheus-alertmanager
  [ -x "$program" ] || die "this system's packages lack Alertmanager: put alertmanager on PATH"
  # Debian's build has no flag for where its templates are. This path is as long, and starts at the program's folder.
  LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|./../share/prometheus/alertmanager|g' "$program"
  link "${program%/*}" prometheus-alertmanager
}

# The agents that the benchmark measures beside ours. It finds collectd's plugins beside the program.
get_peers() {
  linked telegraf || build_telegraf
  linked collectd prometheus-node-exporter && return
  on_path apt-get || die "the benchmark's peers are Debian's packages: run it on Debian"
  unpack "$tools/peers" collectd-core libmosquitto1 prometheus-node-exporter
  link "$tools/peers/usr/sbin:$tools/peers/usr/bin" collectd prometheus-node-exporter ||
    die "this system's packages lack collectd-core or prometheus-node-exporter"
}

# With only the plugins that the benchmark turns on, and built as our own programs are.
build_telegraf() {
  local plugins=inputs.cpu,inputs.system,inputs.mem,inputs.swap,inputs.temp,inputs.disk,inputs.diskio,inputs.net,outputs.mqtt,serializers.influx
  CGO_ENABLED=0 go_install "$telegraf" -trimpath -ldflags '-s -w' -tags "custom,$plugins"
}

get_nats() {
  linked nats-server || link "$PATH" nats-server && return
  on_path apt-get || die "nats-server is missing: put it on PATH"
  unpack "$tools/nats" nats-server
  link "$tools/nats/usr/sbin" nats-server || die "this system's packages lack nats-server: put it on PATH"
}

get_lint() {
  get lint "golangci-lint>=2.9" golangci-lint || go_install "$golangci_lint"
}

# The generated files name their generator's version, so no other will do.
get_generate() {
  [ "$("$bin/controller-gen" --version 2>/dev/null)" = "Version: ${controller_gen#*@}" ] || go_install "$controller_gen"
  [ "$("$bin/templ" version 2>/dev/null)" = "${templ#*@}" ] || go_install "$templ"
}

get_browser() {
  linked chromium || link "$PATH" chromium || die "Chromium is missing: install your system's package, so that chromium is on PATH"
}

get_helm() {
  get helm kubernetes-helm helm || die "helm is missing: install micromamba, or put helm on PATH"
}

get_nfpm() {
  linked nfpm || link "$PATH" nfpm || go_install "$nfpm"
}

# They link against glibc 2.17, whatever this machine has.
get_compilers() {
  get compilers "gcc_impl_linux-64 sysroot_linux-64=2.17 gcc_impl_linux-aarch64 sysroot_linux-aarch64=2.17" \
    x86_64-conda-linux-gnu-gcc aarch64-conda-linux-gnu-gcc ||
    die "the compilers for outvane-nvml are missing: install micromamba, or build with NVML=no"
}

# A small system for the package tests to boot. This group alone needs root.
get_debian() {
  local root=$tools/debian packages=systemd,dbus,openrc,passwd,rpm,curl,busybox,iputils-ping,containerd,podman,runc
  [ "$(cat "$root/.packages" 2>/dev/null)" = $packages ] && return
  on_path mmdebstrap || die "mmdebstrap is missing: install your system's package"
  say "bootstrapping Debian"
  rm -rf --one-file-system "$root" "$root.partial"
  mmdebstrap --quiet --mode=root --variant=essential --include=$packages bookworm "$root.partial" >&2
  echo $packages >"$root.partial/.packages"
  mv "$root.partial" "$root"
}

[ $# -gt 0 ] || set -- servers prometheus
for group; do
  declare -F "get_$group" >/dev/null || die "unknown group '$group': use servers, prometheus, victoria, alertmanager, peers, nats, lint, generate, browser, helm, nfpm, compilers or debian"
  "get_$group"
done
