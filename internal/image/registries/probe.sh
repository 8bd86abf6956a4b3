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

ask_npm() {
	has npm || return
	# npm refuses to show a URL that holds a password.
	{
		npm config get registry || printenv npm_config_registry || printenv NPM_CONFIG_REGISTRY ||
			assignments registry "${npm_config_userconfig:-${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}}"
	} | report npm
	npm config list | grep '^@[^ ]*:registry' | report npm-scope
}
ask_yarn() {
	has yarn || return
	yarn config get registry | report yarn
	yarn config get npmRegistryServer | report yarn
}
ask_pnpm() { has pnpm && pnpm config get registry | report pnpm; }
ask_go() {
	has go || return
	go env GOPROXY | report go
	# The forms are NAME, NAME+KEY, and either of them followed by a URL.
	go env GOSUMDB | sed -e '/^off$/d' -e '/^$/d' -e '/ /!s|^\([^+]*\).*|https://\1|' | report go-sum
}
ask_pip() {
	for pip in pip3 pip; do
		has $pip || continue
		$pip install --help | sed -n 's/.*--index-url <url>.*(default \([^)]*\)).*/\1/p' | report pip
		$pip config list | grep 'extra-index-url=' | report pip-extra
		return
	done
}
ask_uv() {
	has uv || return
	echo "${UV_DEFAULT_INDEX:-${UV_INDEX_URL:-}}" | report uv
	echo "${UV_INDEX:-} ${UV_EXTRA_INDEX_URL:-} https://pypi.org/simple" | report uv-extra
	assignments 'url|index-url|extra-index-url' "${UV_CONFIG_FILE:-${XDG_CONFIG_HOME:-$HOME/.config}/uv/uv.toml}" /etc/uv/uv.toml | report uv-extra
}
ask_cargo() {
	has cargo || return
	# Stable cargo has no command that shows its settings.
	echo https://index.crates.io | report cargo
	assignments 'registry|index' "${CARGO_HOME:-$HOME/.cargo}/config.toml" "${CARGO_HOME:-$HOME/.cargo}/config" | report cargo
	env | grep '^CARGO_REGISTRIES_[A-Z0-9_]*_INDEX=' | report cargo
}
# Without its package lists, apt answers at once.
# shellcheck disable=SC2016
ask_apt() {
	has apt-get || return
	apt-get indextargets --no-release-info -o Dir::State::lists=/nonexistent -o Dir::State::status=/dev/null \
		-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= --format '$(REPO_URI)' | report apt
}
ask_gem() { has gem && gem sources --list | report gem; }
ask_conda() {
	if has micromamba; then
		micromamba config list --all channel_alias | report conda
		micromamba config list channels | report conda-channel
	elif has conda; then
		conda config --show channel_alias | report conda
		conda config --show channels default_channels | report conda-channel
	fi
}

for tool in npm yarn pnpm go pip uv cargo apt gem conda; do
	"ask_$tool" </dev/null 2>/dev/null &
done
wait
echo 'registry end'
