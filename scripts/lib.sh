# Shared by the scripts in this folder. Source it from bash.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# Root's folder: the private engines and the root file systems of their images.
engines=/var/lib/foundry-dev
# The caller's folder: the programs that tests and linters need.
tools=${FOUNDRY_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/foundry-dev}
# The user whom the rootless engines run as.
rootless_uid=4343

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }
have() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }

# as_root COMMAND...: keeps PATH and the proxy, CA and registry settings.
as_root() {
	if ((EUID == 0)); then
		PATH=$PATH:/usr/sbin:/sbin "$@"
	else
		have sudo || die "this step needs root, and sudo is missing: $*"
		sudo --preserve-env --set-home env "PATH=$PATH:/usr/sbin:/sbin" "$@"
	fi
}

# need PROGRAM:PACKAGE...: installs the Debian package of each missing program.
need() {
	local pair missing=()
	for pair; do
		have "${pair%%:*}" || missing+=("${pair#*:}")
	done
	((${#missing[@]})) || return 0
	have apt-get || die "install these and try again (Debian's names): ${missing[*]}"
	say "installing Debian's packages: ${missing[*]}"
	as_root apt-get -qq update >&2
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

# digest FILE...: a short hash that tells when something cached is out of date.
digest() { cat "$@" | sha256sum | cut -c1-12; }

# debian_mirror: prints the machine's own mirror of Debian, if it has one.
debian_mirror() {
	have apt-get || return 0
	# shellcheck disable=SC2016
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | awk '/^http/ && !seen++'
}

# shellcheck disable=SC2154
# owner PIDFILE: prints the id, unless it is stale or now that of a program that has nothing to do with $dir.
owner() {
	local pid
	[[ -s $1 ]] && pid=$(<"$1") && grep -qsaF "$dir/" "/proc/$pid/cmdline" && echo "$pid"
}

# await SECONDS COMMAND...: polls until the command succeeds.
await() {
	local deadline=$((SECONDS + $1))
	until "${@:2}" &>/dev/null; do
		((SECONDS < deadline)) || return 1
		sleep 0.1
	done
}

gone() { ! owner "$1"; }

end() {
	local pid
	if pid=$(owner "$1"); then
		kill "$pid"
		await 60 gone "$1" || die "process $pid in $1 does not end"
	fi
	rm -f "$1"
}

# enter PID COMMAND...: runs COMMAND as the caller, in the network namespace of that process.
enter() {
	local enter=(nsenter "--net=/proc/$1/ns/net")
	shift
	if ((EUID == 0)); then
		exec "${enter[@]}" "$@"
	fi
	as_root "${enter[@]}" setpriv --reuid "$(id -u)" --regid "$(id -g)" --init-groups env "HOME=$HOME" "PATH=$PATH" "$@"
}
