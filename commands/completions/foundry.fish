# Completion of foundry for fish.
function __foundry_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    for line in ($program __complete $words[2..-1] "$current" 2>/dev/null)
        if test "$line" = :files
            set -l flag (string match -r -- '^-[^=]*=' "$current")
            for path in (__fish_complete_path (string replace -r -- '^-[^=]*=' '' "$current"))
                printf '%s%s\n' "$flag" $path
            end
        else
            printf '%s\n' $line
        end
    end
end
complete -c foundry -f -a '(__foundry_complete)'
