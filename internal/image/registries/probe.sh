# Prints "registry KIND TEXT" for each package registry that a tool here is set
# to use, where TEXT holds its URL, and starts with the scope if it has one.
# It reads settings and sends no traffic.

# A project's own settings are not the user's, and may be a sandbox's.
cd / || exit
# Each of these would let a tool download itself, or look for updates.
export COREPACK_ENABLE_NETWORK=0 GOTOOLCHAIN=local PIP_DISABLE_PIP_VERSION_CHECK=1 \
	YARN_ENABLE_TELEMETRY=0 npm_config_update_notifier=false
export COLUMNS=9999 LC_ALL=C NO_COLOR=1

has() { command -v "$1" >/dev/null; }
report() { while read -r line || [ -n "$line" ]; do printf 'registry %s %s\n' "$1" "$line"; done; }
assignments() {
	names=$1
	shift
	grep -hE "^[[:space:]]*($names)[[:space:]]*=" "$@" | sed 's/[[:space:]]#.*//'
}

# npm and go fail if they can't answer, since nothing else knows their registries. Of the others, a
# version manager often leaves a shim with no tool behind it. Each tool is started as seldom as can be.
ask_npm() {
	settings=$(npm config list --long) || return
	# npm may refuse to show a URL that holds a password.
	{
		printf '%s\n' "$settings" | grep '^registry = "http' ||
			printenv npm_config_registry || printenv NPM_CONFIG_REGISTRY ||
			assignments registry "${npm_config_userconfig:-${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}}"
	} | report npm
	printf '%s\n' "$settings" | grep '^@[^ ]*:registry' | report npm-scope
}
ask_yarn() { { yarn config get registry || yarn config get npmRegistryServer; } | report yarn; }
ask_pnpm() { pnpm config get registry | report pnpm; }
ask_go() {
	settings=$(go env GOPROXY GOSUMDB) || return
	printf '%s\n' "$settings" | sed 1q | report go
	# The forms are NAME, NAME+KEY, and either of them followed by a URL.
	printf '%s\n' "$settings" | sed -e 1d -e '/^off$/d' -e '/^$/d' -e '/ /!s|^\([^+]*\).*|https://\1|' | report go-sum
}
ask_pip() {
	settings=$("$(command -v pip3 || command -v pip)" config list) || return 0
	for section in :env: install global; do
		printf '%s\n' "$settings" | grep "^$section\.index-url=" && break
		[ $section = global ] && echo https://pypi.org/simple
	done | report pip
	printf '%s\n' "$settings" | grep 'extra-index-url=' | report pip-extra
}
ask_uv() {
	echo "${UV_DEFAULT_INDEX:-${UV_INDEX_URL:-}}" | report uv
	echo "${UV_INDEX:-} ${UV_EXTRA_INDEX_URL:-} https://pypi.org/simple" | report uv-extra
	assignments 'url|index-url|extra-index-url' "${UV_CONFIG_FILE:-${XDG_CONFIG_HOME:-$HOME/.config}/uv/uv.toml}" /etc/uv/uv.toml | report uv-extra
}
ask_cargo() {
	# Stable cargo has no command that shows its settings.
	echo https://index.crates.io | report cargo
	assignments 'registry|index' "${CARGO_HOME:-$HOME/.cargo}/config.toml" "${CARGO_HOME:-$HOME/.cargo}/config" | report cargo
	env | grep '^CARGO_REGISTRIES_[A-Z0-9_]*_INDEX=' | report cargo
}
# Without its package lists, apt answers at once.
# shellcheck disable=SC2016
ask_apt() {
	apt-get indextargets --no-release-info -o Dir::State::lists=/nonexistent -o Dir::State::status=/dev/null \
		-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= --format '$(REPO_URI)' | report apt
}
ask_gem() { gem sources --list | report gem; }
ask_conda() {
	if has micromamba; then
		# micromamba itself doesn't read conda's variable.
		echo "${MAMBA_CHANNEL_ALIAS:-${CONDA_CHANNEL_ALIAS:-}}" | report conda
		micromamba config list --all channel_alias | report conda
		micromamba config list channels | report conda-channel
	else
		conda config --show channel_alias | report conda
		conda config --show channels default_channels | report conda-channel
	fi
}

# ask TOOL PROGRAM... asks the tool if one of its programs is here. Whoever ends the script early
# can tell from these two lines which tool it was waiting for.
ask() {
	tool=$1
	shift
	for program; do
		has "$program" || continue
		echo "registry asking $tool"
		{ "ask_$tool" && echo "registry answered $tool"; } </dev/null 2>/dev/null &
		return 0
	done
	return 1
}

for name in npm yarn pnpm go uv cargo gem; do ask $name $name; done
ask pip pip3 pip
ask apt apt-get
# foundry fetches toolchains from this channel itself, with no conda here.
ask conda micromamba conda || {
	echo "${CONDA_CHANNEL_ALIAS:-${MAMBA_CHANNEL_ALIAS:-}}"
	sed -n 's/^channel_alias[[:space:]]*://p' "$HOME/.mambarc" "$HOME/.condarc"
} 2>/dev/null | report conda
wait
echo 'registry end'
