package diff

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// largestUncommitted bounds the packed size of what is not committed, and the size of one file that git is to read.
const largestUncommitted = 256 << 20

// filesScript takes the limit, two commits, a folder whose new files are left
// out or "", and the files past the limit. It prints a line with a y for each of
// those that git would have read and is left out, the id of a tree of the files
// as they are, and then a pack of what the commits lack. It leaves the git
// directory as it is. git add exits with 1 when it has passed over something,
// such as an empty nested repository.
const filesScript = worktree.GuestGit + `tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
ulimit -f "$(($1 / 512))"; base=$2 head=$3 crowded=$4; shift 4
[ ! -f ` + worktree.GuestGitDir + `/index ] || cp -p ` + worktree.GuestGitDir + `/index "$tmp/index"
mkdir "$tmp/objects"
export GIT_INDEX_FILE="$tmp/index" GIT_OBJECT_DIRECTORY="$tmp/objects" GIT_NO_REPLACE_OBJECTS=1
export GIT_ALTERNATE_OBJECT_DIRECTORIES=` + worktree.GuestGitDir + `/objects
export MALLOC_TOP_PAD_=4194304 # or glibc hands zlib's memory back to the kernel after each file
for large; do
	shift
	it=":(literal)$large"
	if [ -z "$(g ls-files --others --exclude-standard -- "$it"; g diff-files --name-only -- "$it")" ]; then
		printf n
	else
		printf y; set -- "$@" ":(exclude,literal)$large"
	fi
done
echo
sparse=; [ "$(g config --bool core.sparseCheckout)" != true ] || sparse=--sparse
add() {
	g -c core.splitIndex=false -c core.safecrlf=false -c advice.addEmbeddedRepo=false \
		add $sparse --ignore-errors "$@" || [ $? = 1 ]
}
if [ -n "$crowded" ]; then
	add --update -- "$@"
	set -- "$@" ":(exclude,literal)$crowded"
fi
[ "$crowded" = . ] || add --all -- "$@"
tree=$(g -c core.splitIndex=false write-tree)
echo "$tree"
{ echo "$tree"; for known in "$base" "$head"; do g rev-parse --quiet --verify "^$known^{tree}" || :; done; } |
g pack-objects --revs --stdout --quiet --window=0 --no-use-bitmap-index`

// addUncommitted has the sandbox pack its files, and compares them in a passing object store.
func addUncommitted(
	ctx context.Context, c worktree.Checkout, guest worktree.Guest, r *Review, files survey, format PatchFormat,
) (err error) {
	objects, err := safefs.TempDir("foundry-diff-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, safefs.RemoveAll(objects)) }()
	g, err := c.Mirror.WithObjects(objects, string(c.Mirror.WorkObjects()))
	if err != nil {
		return err
	}
	var crowded crowdedFolder
	if files.count > mostNewFiles {
		if crowded, err = findCrowded(ctx, guest); err != nil {
			return err
		}
	}
	if crowded.path != "" {
		r.Warnings = append(r.Warnings, crowded.warning())
	}
	tree, leftOut, err := receiveFiles(ctx, guest, g, r, crowded.path, files.large)
	if err != nil {
		return err
	}
	if len(leftOut) > 0 {
		const warning = "uncommitted changes to files past the limit of %d MiB are left out: %s"
		r.Warnings = append(r.Warnings, fmt.Sprintf(warning, largestUncommitted>>20, safefs.NameSome(leftOut)))
	}
	if err := git.CheckTreeSize(ctx, g, tree); err != nil {
		return err
	}
	if err := c.Mirror.CheckSent(ctx, objects, tree, r.Base+"^{tree}", r.Head+"^{tree}"); err != nil {
		return err
	}
	uncommitted, err := DiffTrees(ctx, g, r.Head, tree, format)
	if err != nil || len(uncommitted.Files) == 0 {
		return err
	}
	all := Diff{Files: uncommitted.Files, Additions: uncommitted.Additions, Deletions: uncommitted.Deletions}
	if r.Base != r.Head {
		if all, err = DiffTrees(ctx, g, r.Base, tree, NoPatch); err != nil {
			return err
		}
	}
	risks, err := uncommitted.FindRisks(ctx, g)
	r.Diff, r.Uncommitted, r.Risks = all, uncommitted, append(r.Risks, risks...)
	return err
}

// receiveFiles runs filesScript, and gives g its pack.
func receiveFiles(
	ctx context.Context, guest worktree.Guest, g git.Repo, r *Review, crowded string, large []string,
) (tree string, leftOut []string, err error) {
	const mostLarge = 200
	large = large[:min(len(large), mostLarge)]
	limit := strconv.Itoa(largestUncommitted)
	args := append([]string{limit, r.Base, r.Head, crowded}, large...)
	err = git.Connect(
		func(w io.Writer) error { return guest(ctx, nil, w, filesScript, args...) },
		func(from io.Reader) error {
			pack := bufio.NewReader(from)
			answers, err := pack.ReadSlice('\n')
			for i, answer := range answers[:min(len(answers), len(large))] {
				if answer == 'y' {
					leftOut = append(leftOut, large[i])
				}
			}
			var line []byte
			if err == nil {
				line, err = pack.ReadSlice('\n')
			}
			if tree = strings.TrimSpace(string(line)); err != nil || !git.IsObjectID(tree) {
				return errors.Join(errors.New("git in the sandbox named no tree"), err)
			}
			return g.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--max-input-size="+limit)
		})
	return tree, leftOut, err
}
