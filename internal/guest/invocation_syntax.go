package guest

// syntax is an agent's command line. Each list has words that are parted by white space.
type syntax struct {
	// The flags, by the values that they take.
	switches, oneValue, optionalValue, manyValues string
	// headless are the flags or subcommands that make it take one prompt and exit.
	headless string
	// prompt are the flags whose value is the first prompt, and withPrompt those that hold for that alone.
	prompt, withPrompt string
	// choosing are the flags or subcommands that choose a conversation.
	choosing string
	// commands are the subcommands and flags that hold no conversation.
	commands string
	// takesFolder says that an interactive agent's argument is a folder, and not the prompt.
	takesFolder bool
	// resume goes before a conversation's id, and stdin after it to have the prompt read from there.
	resume, stdin string
}

var syntaxes = map[string]syntax{
	"claude": {
		switches: `--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare --brief
			--chrome -c --continue --dangerously-skip-permissions --disable-slash-commands
			--exclude-dynamic-system-prompt-sections --fork-session --forward-subagent-text --ide
			--include-hook-events --include-partial-messages --no-chrome --no-session-persistence -p --print
			--replay-user-messages --restricted --safe-mode --strict-mcp-config --tmux --verbose`,
		oneValue: `--agent --agents --append-system-prompt --append-system-prompt-file --autocompact --debug-file
			--effort --environment --fallback-model --input-format --json-schema --max-budget-usd --max-turns
			--model -n --name --output-format --permission-mode --permission-prompt-tool --permission-prompts
			--plugin-dir --plugin-url --remote-control-session-name-prefix --session-id --setting-sources --settings
			--system-prompt --system-prompt-file --system-prompt-snapshot`,
		optionalValue: `-d --debug --from-pr --prompt-suggestions --remote-control -r --resume --teleport -w
			--worktree`,
		manyValues: `--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file
			--mcp-config --tools`,
		headless:   "-p --print",
		withPrompt: "--file --input-format --replay-user-messages",
		choosing:   "-c --continue -r --resume --session-id --fork-session --from-pr --teleport",
		commands: `accept-program agents attach auth auto-mode doctor gateway import install logs mcp plugin
			plugins purge respawn rm setup-token stop kill ultrareview update upgrade remote-control --bg
			--background --cloud --desktop -h --help -v --version`,
		resume: "--resume",
	},
	"codex": {
		switches: `--all --approve-for-me --dangerously-bypass-approvals-and-sandbox
			--dangerously-bypass-hook-trust --ephemeral --full-auto --ignore-rules --ignore-user-config
			--include-non-interactive --json --last --no-alt-screen --no-daemon --oss --search --skip-git-repo-check
			--strict-config --trust --worktree --yolo`,
		oneValue: `--add-dir -a --ask-for-approval -C --cd --color -c --config --cyber-access-program --disable
			--enable --env --local-provider -m --model -o --output-last-message --output-schema -p --profile
			--remote --remote-auth-token-env -s --sandbox --thread-source`,
		manyValues: "-i --image",
		headless:   "exec e",
		withPrompt: "-i --image",
		choosing:   "resume fork --last --all --include-non-interactive",
		commands: `agents app-server apply archive cloud completion debug delete doctor exec-server features help
			login logout mcp mcp-server migrate-nfs-db migrate-rollouts plugin queue remote-control review sandbox
			unarchive update --cloud -h --help -V --version`,
		resume: "resume",
		stdin:  "-",
	},
	"gemini": {
		switches: `-d --debug -s --sandbox -y --yolo --skip-trust --screen-reader --raw-output
			--accept-raw-output-risk`,
		oneValue: `-m --model -p --prompt -i --prompt-interactive --approval-mode --policy --admin-policy
			--allowed-mcp-server-names --allowed-tools -e --extensions --session-file --session-id
			--include-directories -o --output-format`,
		optionalValue: "-r --resume -w --worktree",
		headless:      "-p --prompt",
		prompt:        "-p --prompt -i --prompt-interactive",
		choosing:      "-r --resume --session-file --session-id",
		commands: `mcp extensions extension skills skill hooks hook gemma models --acp --experimental-acp
			-l --list-extensions --list-models --list-sessions --delete-session -h --help -v --version`,
		resume: "--resume",
	},
	"opencode": {
		switches: `--auto -c --continue --fork -i --interactive --mdns --mini --no-replay --print-logs --pure
			--thinking`,
		oneValue: `--agent --attach --command --dir --format --hostname --log-level --mdns-domain -m --model -p
			--password --port --prompt --replay-limit -s --session -u --username --variant`,
		optionalValue: "--title",
		manyValues:    "--cors -f --file",
		headless:      "run",
		prompt:        "--prompt",
		withPrompt:    "--command -f --file --title",
		choosing:      "-c --continue -s --session --fork",
		commands: `acp agent attach auth completion db debug export github import mcp models plug plugin pr
			providers serve session stats uninstall upgrade web -h --help -v --version`,
		resume:      "--session",
		takesFolder: true,
	},
}
