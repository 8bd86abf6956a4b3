# Completion of foundry for bash.
_foundry() {
	local line=${COMP_LINE:0:COMP_POINT} words candidate
	# COMP_WORDS is also split at "=" and ":", which a flag's value may hold.
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=("")
	local current=${words[${#words[@]} - 1]}
	local settled=${current%"$2"}
	COMPREPLY=()
	while IFS=$'\t' read -r candidate _; do
		if [[ $candidate == :files ]]; then
			compopt -o default 2>/dev/null
		elif [[ -n $candidate ]]; then
			COMPREPLY+=("${candidate#"$settled"}")
		fi
	done <<<"$("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)"
	return 0
}
if type compopt >/dev/null 2>&1; then
	complete -F _foundry foundry
else
	complete -o default -F _foundry foundry
fi
